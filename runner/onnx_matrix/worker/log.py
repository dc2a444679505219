"""What a job has printed."""

from __future__ import annotations

import os

from .adapter import Message

_LAST_WORDS = 8000


def path(job: Message) -> str:
    return os.path.join(job["scratch"], "job.log")


def read(job: Message) -> str:
    with open(path(job), "rb") as file:
        return _text(file.read())


def tail(job: Message) -> str:
    with open(path(job), "rb") as file:
        file.seek(max(0, os.path.getsize(path(job)) - 2 * _LAST_WORDS))
        return _text(file.read())[-_LAST_WORDS:]


def _text(data: bytes) -> str:
    """On Windows, ONNX Runtime's lines are UTF-16, between Python's narrow ones."""
    return data.replace(b"\0", b"").decode("utf-8", "replace")
