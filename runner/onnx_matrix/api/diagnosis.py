"""The names that cli/commands/diagnosis.py still imports from here."""

from onnx_matrix.api.bisect import bisect_with_run
from onnx_matrix.api.explain import explain_with_run

__all__ = ["bisect_with_run", "explain_with_run"]
