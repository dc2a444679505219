"""The worker for a Windows build under Wine. docs/platforms.md says how it isolates jobs.

`supervisor.py` runs in a Python of the Linux host, and speaks the protocol. It owns a `server.py`, and
hands each job to `template.py`, which runs in the Windows Python.
"""

from __future__ import annotations


def entry(module: str, program: str) -> list[str]:
    """Return the arguments that make a Python run `main` of a module here, in the worker's folder."""
    code = (
        f"import sys; sys.path.insert(0, sys.argv[1]); from matrix_worker.wine.{module} import main; main()"
    )
    return ["-I", "-S", "-c", code, program]
