"""Runs a bundle's script inside a cell, to see that it does what the bug report says."""

from __future__ import annotations

import os
import runpy
import sys

from .adapter import Job
from .protocol import Answer


def run_script(job: Job) -> Answer:
    """Run the file that the first argument names, which lies beside the model, and return its exit code."""
    name, *arguments = job["arguments"]
    path = os.path.join(os.path.dirname(job["model"]), name)
    sys.argv = [path, *arguments]
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        return {"exit": [str(stop.code or 0)]}
    return {"exit": ["0"]}
