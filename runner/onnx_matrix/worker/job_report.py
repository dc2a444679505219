"""Reads what a job's process has reported. Unlike `job.py`, which writes it, this needs no numpy."""

from __future__ import annotations

import json

from .protocol import Ending, Value

# The exit code of a process that could not write its report.
CANNOT_REPORT = 74


def read_report(report: str) -> tuple[list[dict[str, Value]], Ending]:
    """Return the outputs of each finished data set, and the ending, which is empty if the job died first."""
    outputs = []
    ending: Ending = {}
    with open(report, "rb") as lines:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            entry = json.loads(line)
            if "outputs" in entry:
                outputs.append(entry["outputs"])
            elif "ending" in entry:
                ending = entry["ending"]
    return outputs, ending
