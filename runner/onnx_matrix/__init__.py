"""Check an ONNX model across runtime versions and platforms. docs/api.md describes these names."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx_matrix.api.comparing import compare
    from onnx_matrix.api.diagnosing import bisect, explain
    from onnx_matrix.api.options import Options
    from onnx_matrix.api.qualifying import qualify
    from onnx_matrix.api.running import collect, run
    from onnx_matrix.collector import Result, Run
    from onnx_matrix.collector.progress import Progress
    from onnx_matrix.diagnosis.qualify import Qualification
    from onnx_matrix.diagnosis.records import Bisection, Explanation
    from onnx_matrix.errors import MatrixError
    from onnx_matrix.judging import Verdict
    from onnx_matrix.sessions import add_sessions

__version__ = "0.1.0"
__all__ = [
    "Bisection",
    "Explanation",
    "MatrixError",
    "Options",
    "Progress",
    "Qualification",
    "Result",
    "Run",
    "Verdict",
    "add_sessions",
    "bisect",
    "collect",
    "compare",
    "explain",
    "qualify",
    "run",
]

# Each name is imported when first used, so that the command starts quickly.
_HOMES = {
    "api.comparing": ("compare",),
    "api.diagnosing": ("bisect", "explain"),
    "api.qualifying": ("qualify",),
    "diagnosis.qualify": ("Qualification",),
    "diagnosis.records": ("Bisection", "Explanation"),
    "api.options": ("Options",),
    "api.running": ("collect", "run"),
    "collector": ("Result", "Run"),
    "collector.progress": ("Progress",),
    "errors": ("MatrixError",),
    "judging": ("Verdict",),
    "sessions": ("add_sessions",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"onnx_matrix.{home}"), name)
    raise AttributeError(f"module 'onnx_matrix' has no attribute '{name}'")
