"""Outcome, evidence and tolerance give a verdict. Nothing here runs a model or writes a file."""

from onnx_matrix.judging.verdict import (
    FAILING,
    Difference,
    Evidence,
    Golden,
    Status,
    Unchecked,
    Verdict,
    Witness,
)

__all__ = ["FAILING", "Difference", "Evidence", "Golden", "Status", "Unchecked", "Verdict", "Witness"]
