"""What a job's own process does: do the job, and report how far it came and how it ended."""

from __future__ import annotations

import json
import os
import sys
import time
import traceback
from typing import Any, cast

from . import runs, script
from .adapter import Adapter, Job, OptimizingAdapter, Unavailable, Unsupported
from .file_errors import is_full, set_file_size_limit_fatal
from .job_report import CANNOT_REPORT
from .protocol import Ending, Value, failure

_OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "Failed to allocate memory", "out of memory")
_MAX_DETAIL = 2000


def perform(adapter: Adapter, job: Job, report: str) -> None:
    """Do the job, and append lines of JSON to the file `report`, for `read_report`.

    Each data set is reported as it ends, so that a crash on a later one keeps it.
    """
    try:
        # A plain descriptor: every page that a forked job touches has to be copied.
        file = os.open(report, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        _append(file, {})  # the runtime is imported, and the job's time starts
        started = time.monotonic()

        def on_outputs(outputs: dict[str, Value]) -> None:
            _append(file, {"outputs": outputs, "seconds": time.monotonic() - started})

        set_file_size_limit_fatal(True)
        is_batch = job["kind"] == "batch"
        ending = _perform_batch(adapter, job, file) if is_batch else _attempt(adapter, job, on_outputs)
        _append(file, {"ending": ending})
    except OSError:
        os._exit(CANNOT_REPORT)
    sys.stdout.flush()
    sys.stderr.flush()


def _append(file: int, entry: dict[str, Any]) -> None:
    line = json.dumps(entry).encode() + b"\n"
    while line:
        written = os.write(file, line)
        line = line[written:]


def _perform_batch(adapter: Adapter, job: Job, report: int) -> Ending:
    from .batch import results

    try:
        for result in results(job, lambda member, on_outputs: _attempt(adapter, member, on_outputs)):
            _append(report, {"model": result})
    except Unavailable as cause:
        return _ending_of(cause)
    return {"state": "ok"}


def _attempt(adapter: Adapter, job: Job, on_outputs: runs.OnOutputs) -> Ending:
    """Do the job, and return its ending, whatever it raises."""
    try:
        return _perform_kind(adapter, job, on_outputs)
    except Exception as error:
        if not isinstance(error, (Unsupported, Unavailable)):
            traceback.print_exc(limit=-3)
        return _ending_of(error)


def _perform_kind(adapter: Adapter, job: Job, on_outputs: runs.OnOutputs) -> Ending:
    if job["kind"] == "script":
        return {"state": "ok", "answer": script.run_script(job)}
    if job["kind"] == "optimizers":
        return {"state": "ok", "answer": cast(OptimizingAdapter, adapter).list_optimizers(job)}
    if job["kind"] == "optimised":
        files = cast(OptimizingAdapter, adapter).optimised_files(job)
        on_outputs(runs.store(files, job["blobs"], set()))
        return {"state": "ok"}
    if job["kind"] == "timed":
        from .timed_job import time_model

        return time_model(adapter, job)
    return runs.run_model(adapter, job, on_outputs)


def _ending_of(error: Exception) -> Ending:
    text = str(error).encode("utf-8", "backslashreplace").decode()
    detail = " ".join(text.split())[:_MAX_DETAIL] or type(error).__name__
    if isinstance(error, Unsupported):
        return failure("unsupported", "unsupported", detail)
    if isinstance(error, Unavailable):
        return failure("unavailable", error.reason, detail)
    if is_full(error):
        return failure("unavailable", "disk-full", f"The disk is full: {detail}")
    if isinstance(error, MemoryError) or any(sign in detail for sign in _OUT_OF_MEMORY):
        return failure("crash", "out-of-memory", f"Ran out of memory: {detail}")
    return failure("error", "runtime-error", detail)
