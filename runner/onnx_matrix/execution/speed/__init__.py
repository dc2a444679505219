"""Measures latency, load time and peak memory of one cell against another. docs/speed.md has the method."""

from onnx_matrix.execution.speed.records import Comparison, Ratio, SpeedRequest, Unmeasured

__all__ = ["Comparison", "Ratio", "SpeedRequest", "Unmeasured"]
