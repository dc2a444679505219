"""The one primitive: run this case on this cell, and give me the outcome."""

from onnx_matrix.execution.outcome import Limits, OnDone, Outcome, Request, Runner

__all__ = ["Limits", "OnDone", "Outcome", "Request", "Runner"]
