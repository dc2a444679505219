"""A script that compiles what some modules import, for an emulated Python of the same minor version.

Compiling under emulation triples a cold start. Only what is imported at the top of a module is
followed, which is a tenth of what is installed; the emulated Python writes the rest as it meets it.
Runs on Python 3.8 and up.
"""

from __future__ import annotations

import compileall
import contextlib
import importlib.util
import json
import marshal
import modulefinder
import sys
import warnings
from types import CodeType
from typing import Any


class _Compiler(modulefinder.ModuleFinder):
    def load_module(self, name: str, file: Any, path: str, details: Any) -> Any:
        if not (path and path.endswith(".py")):
            return super().load_module(name, file, path, details)
        module = self.add_module(name)
        if compileall.compile_file(path, quiet=2):
            with open(importlib.util.cache_from_source(path), "rb") as compiled:
                code: CodeType = marshal.loads(compiled.read()[16:])
            without_functions = tuple(None if isinstance(c, CodeType) else c for c in code.co_consts)
            with contextlib.suppress(ImportError):
                self.scan_code(code.replace(co_consts=without_functions), module)
        return module


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(10_000)
    order = json.loads(sys.argv[1])
    compiler = _Compiler(order["path"])
    for root in order["modules"]:
        with contextlib.suppress(ImportError):
            compiler.import_hook(root)
