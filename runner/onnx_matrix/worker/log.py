"""What a job has printed."""

from __future__ import annotations

import os

from .adapter import Job

NAME = "job.log"
_TAIL_LENGTH = 8000


def path(job: Job) -> str:
    return os.path.join(job["scratch"], NAME)


def read(job: Job, start: int = 0) -> str:
    with open(path(job), "rb") as file:
        file.seek(start)
        return _decode(file.read())


def tail(job: Job) -> str:
    size = os.path.getsize(path(job))
    if not size:
        return ""
    return read(job, max(0, size - 2 * _TAIL_LENGTH))[-_TAIL_LENGTH:]


def _decode(data: bytes) -> str:
    """Decode a log. On Windows, ONNX Runtime's lines are UTF-16, between Python's narrow ones."""
    return data.replace(b"\0", b"").decode("utf-8", "replace")
