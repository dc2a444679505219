"""What gets installed into the cache: runtimes, interpreters and system libraries.

Runtimes come from a package source. A new one is a module here and a line in `SOURCES`.
"""

import importlib
from typing import cast

from onnx_matrix.packages.base import PackageSource, Release

__all__ = ["SOURCES", "PackageSource", "Release", "source_named"]

# Each is imported when first asked for.
SOURCES = {
    "pypi": "onnx_matrix.packages.pypi.source",
    "npm": "onnx_matrix.packages.npm.source",
}


def source_named(name: str) -> PackageSource:
    return cast(PackageSource, importlib.import_module(SOURCES[name]))
