"""What a job's own process does: open the model, run each data set, and store the outputs."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import signal
import sys
import traceback
from typing import Any, Callable, Iterator, cast

from . import codec, script
from .adapter import Adapter, Job, OptimizingAdapter, Unavailable, Unsupported
from .protocol import Ending, Value, failure

# The exit code of a process that could not write its report.
CANNOT_REPORT = 74
_OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "Failed to allocate memory", "out of memory")
_MAX_DETAIL = 2000

OnOutputs = Callable[["dict[str, Value]"], None]


def perform(adapter: Adapter, job: Job, report: str) -> None:
    """Do the job, and append lines of JSON to the file `report`, for `read_report`.

    Each data set is reported as it ends, so that a crash on a later one keeps it.
    """
    try:
        # A plain descriptor: every page that a forked job touches has to be copied.
        file = os.open(report, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        _append(file, {})  # the runtime is imported, and the job's time starts
        _set_file_size_limit_fatal(True)
        try:
            ending = _perform_kind(adapter, job, lambda outputs: _append(file, {"outputs": outputs}))
        except Exception as error:
            if not isinstance(error, (Unsupported, Unavailable)):
                traceback.print_exc(limit=-3)
            ending = _ending_of(error)
        _append(file, {"ending": ending})
    except OSError:
        os._exit(CANNOT_REPORT)
    sys.stdout.flush()
    sys.stderr.flush()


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


def _append(file: int, entry: dict[str, Any]) -> None:
    line = json.dumps(entry).encode() + b"\n"
    while line:
        written = os.write(file, line)
        line = line[written:]


def _perform_kind(adapter: Adapter, job: Job, on_outputs: OnOutputs) -> Ending:
    if job["kind"] == "script":
        return {"state": "ok", "answer": script.run_script(job)}
    if job["kind"] == "optimizers":
        return {"state": "ok", "answer": cast(OptimizingAdapter, adapter).list_optimizers(job)}
    if job["kind"] == "optimised":
        on_outputs(_store(cast(OptimizingAdapter, adapter).optimised_files(job), job))
        return {"state": "ok"}
    return run_model(adapter, job, on_outputs)


def run_model(adapter: Adapter, job: Job, on_outputs: OnOutputs) -> Ending:
    """Open the job's model, and hand over the stored outputs of each data set."""
    session = adapter.open_model(job)
    try:
        for inputs in job["data_sets"]:
            with _own_file_errors("read the inputs"):
                feeds = {name: codec.read(value, job["blobs"]) for name, value in inputs.items()}
            on_outputs(_store(session.run(feeds), job))
        return {"state": "ok", "ran": session.facts()}
    finally:
        session.close()


def _store(outputs: dict[str, Any], job: Job) -> dict[str, Value]:
    with _own_file_errors("store the outputs"):
        return {name: codec.write(item, job["blobs"]) for name, item in outputs.items()}


def _set_file_size_limit_fatal(fatal: bool) -> bool:
    """Choose whether a write beyond the limit on file size kills this process. Return the earlier choice.

    Python ignores the limit's signal, and a runtime then reports the failed write as anything at all.
    """
    if sys.platform == "win32":
        return False
    earlier = signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    return earlier == signal.SIG_DFL


@contextlib.contextmanager
def _own_file_errors(task: str) -> Iterator[None]:
    """Raise `Unavailable` for a failure inside, so that it is not reported or cached as the runtime's."""
    was_fatal = _set_file_size_limit_fatal(False)  # so that a half-written output is removed
    try:
        yield
    except (OSError, ValueError) as error:
        detail = f"Cannot {task}: {error}"
        raise Unavailable("disk-full" if _is_full(error) else "system-error", detail) from None
    finally:
        _set_file_size_limit_fatal(was_fatal)


def _is_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _ending_of(error: Exception) -> Ending:
    text = str(error).encode("utf-8", "backslashreplace").decode()
    detail = " ".join(text.split())[:_MAX_DETAIL] or type(error).__name__
    if isinstance(error, Unsupported):
        return failure("unsupported", "unsupported", detail)
    if isinstance(error, Unavailable):
        return failure("unavailable", error.reason, detail)
    if _is_full(error):
        return failure("unavailable", "disk-full", f"The disk is full: {detail}")
    if isinstance(error, MemoryError) or any(sign in detail for sign in _OUT_OF_MEMORY):
        return failure("crash", "out-of-memory", f"Ran out of memory: {detail}")
    return failure("error", "runtime-error", detail)
