"""Runs a plan, judges what comes back, and stores it in a results folder."""

from onnx_matrix.collector.plan import CaseSpec, Part, Plan
from onnx_matrix.collector.results import Result, Run

__all__ = ["CaseSpec", "Part", "Plan", "Result", "Run"]
