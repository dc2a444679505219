"""Runs a plan, judges what comes back, and keeps it in a results folder."""

from onnx_matrix.collector.plan import Part, Plan, Subject
from onnx_matrix.collector.results import Result, Run

__all__ = ["Part", "Plan", "Result", "Run", "Subject"]
