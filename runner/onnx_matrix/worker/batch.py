"""A batch: many small models, one after another in one process."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import time
from binascii import a2b_base64
from typing import Callable, Iterator, cast

from . import codec
from .adapter import Job
from .file_errors import own_file_errors
from .protocol import Ending, JobKind, PackedModel, PackedResult, Value
from .runs import OnOutputs

Attempt = Callable[[Job, OnOutputs], Ending]


def results(job: Job, attempt: Attempt) -> Iterator[PackedResult]:
    """Attempt each model as a job, and yield its result, until none is left or the time is up."""
    kind, first, stop, seconds = job["arguments"]
    deadline = time.monotonic() + float(seconds)
    with own_file_errors("read the batch"), open(job["model"], "rb") as file:
        lines = list(itertools.islice(file, int(first), int(stop)))
    for index, line in enumerate(lines):
        # Some runtimes keep a file mapped, and Windows then lets nobody remove or replace it.
        path = os.path.join(job["files"], f"{index}.onnx")
        result = _result_of(_unpack(json.loads(line), cast(JobKind, kind), path, job), attempt)
        with contextlib.suppress(OSError):
            os.unlink(path)
        yield result
        if time.monotonic() >= deadline or _spoils_the_process(result, job):
            return


def _unpack(packed: PackedModel, kind: JobKind, path: str, batch: Job) -> Job:
    """Write the model to `path`, and return its job."""
    with own_file_errors("write a model"):
        os.makedirs(batch["files"], exist_ok=True)
        with open(path, "wb") as file:
            file.write(a2b_base64(packed["model"]))
    return {
        **batch,
        "kind": kind,
        "model": path,
        "inputs": list(packed["inputs"]),
        "outputs": packed["outputs"],
        "blobs": codec.INLINE,
        "data_sets": [packed["inputs"], packed["inputs"]],
    }


def _result_of(job: Job, attempt: Attempt) -> PackedResult:
    runs: list[dict[str, Value]] = []
    ending = attempt(job, runs.append)
    if ending["state"] == "unsupported" and runs:
        # The session has just run these very inputs, so it lacks nothing that they need.
        ending.update({"state": "error", "reason": "runtime-error"})
    return {**ending, "outputs": runs[:1] + [run for run in runs[1:] if run != runs[0]]}


def _spoils_the_process(result: PackedResult, job: Job) -> bool:
    """Whether the next model needs a new process. After most of CUDA's errors, every later call fails."""
    return result["state"] == "crash" or (job["cuda"] and result["state"] == "error")
