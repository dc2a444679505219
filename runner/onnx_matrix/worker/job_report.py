"""Reads what a job's process has reported. Unlike `job.py`, which writes it, this needs no numpy."""

from __future__ import annotations

import json
from typing import Any, Iterator

from .protocol import Ending, PackedResult, Value

# The exit code of a process that could not write its report.
CANNOT_REPORT = 74


def read_report(report: str) -> tuple[list[dict[str, Value]], Ending]:
    """Return the outputs of each finished data set, and the ending, which is empty if the job died first."""
    outputs = []
    ending: Ending = {}
    for entry in _entries(report):
        if "outputs" in entry:
            outputs.append(entry["outputs"])
        elif "ending" in entry:
            ending = entry["ending"]
    return outputs, ending


def packed_results(report: str) -> list[PackedResult]:
    """Return the result of each model that a batch has finished."""
    return [entry["model"] for entry in _entries(report) if "model" in entry]


def first_seconds(report: str) -> float:
    """Return how long the job took to finish its first data set, or 0 if it has not."""
    for entry in _entries(report):
        if "outputs" in entry:
            return float(entry["seconds"])
    return 0.0


def _entries(report: str) -> Iterator[dict[str, Any]]:
    """Yield the lines that have been written to their end."""
    with open(report, "rb") as lines:
        for line in lines:
            if line.endswith(b"\n"):
                yield json.loads(line)
