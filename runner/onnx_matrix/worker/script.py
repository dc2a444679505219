"""Running a bundle's script inside a cell, to see that it does what the bug report says."""

from __future__ import annotations

import os
import runpy
import sys

from .adapter import Message


def run_script(job: Message) -> Message:
    """The job's `ask` is `script FILE [ARGUMENT...]`, and the file lies beside the model."""
    name, *arguments = job["ask"].split()[1:]
    sys.argv = [os.path.join(os.path.dirname(job["model"]), name), *arguments]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        return {"exit": [str(ending.code or 0)]}
    return {"exit": ["0"]}
