"""Importing the parts of onnx that are always needed. `import onnx` itself takes a second or more."""

import builtins
import importlib.machinery
import importlib.util
import sys
import threading
from types import ModuleType, SimpleNamespace
from typing import Any

_lock = threading.RLock()
_shortcut_allowed = False


def allow_shortcut() -> None:
    """From now on, load each module alone, without running onnx's `__init__`.

    Only the owner of the process may ask for this: a module that was loaded alone is no attribute of a
    later `import onnx`, which breaks code that says `onnx.onnx_ml_pb2`.
    """
    global _shortcut_allowed
    _shortcut_allowed = True


def load(name: str) -> ModuleType:
    """The module `onnx.NAME`, which is one of onnx's generated modules or its extension module."""
    full_name = f"onnx.{name}"
    if not _shortcut_allowed:
        # The package first, so that import locks are taken in the order of another thread's `import onnx`.
        importlib.import_module("onnx")
        return importlib.import_module(full_name)
    with _lock:
        if full_name not in sys.modules:
            # Registered, so that a later `import onnx` uses the same classes.
            sys.modules[full_name] = _load_alone(full_name)
        return sys.modules[full_name]


def _load_alone(full_name: str) -> ModuleType:
    package = importlib.util.find_spec("onnx")
    assert package
    spec = importlib.machinery.PathFinder.find_spec(full_name, package.submodule_search_locations)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    if full_name.endswith("_pb2"):
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import_without_onnx}
    spec.loader.exec_module(module)
    return module


def _import_without_onnx(name: str, *rest: Any) -> Any:
    """`__import__` for a generated module, which names another with `from onnx import onnx_ml_pb2`."""
    if name == "onnx":
        return SimpleNamespace(onnx_ml_pb2=load("onnx_ml_pb2"))
    return __import__(name, *rest)
