"""ONNX's checker and printer, without the second or more that `import onnx` takes."""

import functools
import importlib.machinery
import importlib.util
import sys
from typing import Any

_NAME = "onnx.onnx_cpp2py_export"


@functools.cache
def _compiled() -> Any:
    """onnx's extension module. A later `import onnx` finds it loaded and uses the same."""
    if _NAME not in sys.modules:
        package = importlib.util.find_spec("onnx")
        assert package
        spec = importlib.machinery.PathFinder.find_spec(_NAME, package.submodule_search_locations)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[_NAME] = module
    return sys.modules[_NAME]


def is_valid(path: str) -> bool:
    try:
        _compiled().checker.check_model_path(path, False, False, False)
    except _compiled().checker.ValidationError:
        return False
    return True


def to_text(model: bytes) -> str:
    return str(_compiled().printer.model_to_text(model))
