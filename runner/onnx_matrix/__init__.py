"""Check an ONNX model across runtime versions and platforms. docs/api.md describes these names."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx_matrix.api.assertions import assert_matches
    from onnx_matrix.api.bisect import bisect
    from onnx_matrix.api.collect import collect
    from onnx_matrix.api.compare import compare
    from onnx_matrix.api.explain import explain
    from onnx_matrix.api.hunt import hunt
    from onnx_matrix.api.options import Options
    from onnx_matrix.api.qualify import qualify
    from onnx_matrix.api.run import run
    from onnx_matrix.collector.progress import Progress
    from onnx_matrix.collector.results import Result, Run
    from onnx_matrix.diagnosis.findings import Bisection, Explanation
    from onnx_matrix.errors import MatrixError
    from onnx_matrix.hunts.records import Hunt
    from onnx_matrix.judging import Verdict
    from onnx_matrix.qualification import Qualification
    from onnx_matrix.sessions import add_sessions

__version__ = "0.1.0"
__all__ = [
    "Bisection",
    "Explanation",
    "Hunt",
    "MatrixError",
    "Options",
    "Progress",
    "Qualification",
    "Result",
    "Run",
    "Verdict",
    "add_sessions",
    "assert_matches",
    "bisect",
    "collect",
    "compare",
    "explain",
    "hunt",
    "qualify",
    "run",
]

# Each name is imported when first used, so that the command starts quickly.
_HOMES = {
    "api.assertions": ("assert_matches",),
    "api.bisect": ("bisect",),
    "api.collect": ("collect",),
    "api.compare": ("compare",),
    "api.explain": ("explain",),
    "api.hunt": ("hunt",),
    "hunts.records": ("Hunt",),
    "api.qualify": ("qualify",),
    "qualification": ("Qualification",),
    "diagnosis.findings": ("Bisection", "Explanation"),
    "api.options": ("Options",),
    "api.run": ("run",),
    "collector.results": ("Result", "Run"),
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
