"""Starts `template.py` with its modules taken from one file, which `import_pack.py` has written.

Under Wine, finding and opening a module's file takes longer than running it. This module therefore imports
next to nothing itself.
"""

from __future__ import annotations

import marshal
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

_PYC_HEADER_SIZE = 16


class _Loader(SourceFileLoader):
    def __init__(self, name: str, origin: str, pyc: bytes) -> None:
        super().__init__(name, origin)
        self._pyc = pyc

    def get_code(self, fullname: str):  # type: ignore[no-untyped-def]  # `types` is not imported yet
        return marshal.loads(self._pyc[_PYC_HEADER_SIZE:])


class _Finder:
    def __init__(self, modules: dict[str, tuple[str, bytes]]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        origin, pyc = self._modules.pop(name)
        spec = ModuleSpec(name, _Loader(name, origin, pyc), origin=origin)
        spec.has_location = True
        folder, _, file_name = origin.rpartition("\\")
        if file_name == "__init__.py":
            spec.submodule_search_locations = [folder]
        return spec


def main() -> None:
    """Read the pack that the last argument names, and go on to the template."""
    with open(sys.argv[-1], "rb") as file:
        sys.meta_path.insert(0, _Finder(marshal.loads(file.read())))
    from . import template

    template.main()


def imported_files() -> dict[str, tuple[str, str]]:
    """Return the source and the bytecode file of each module that was imported from one."""
    files = {}
    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec and isinstance(spec.loader, SourceFileLoader) and spec.origin and spec.cached:
            files[spec.name] = (spec.origin, spec.cached)
    return files
