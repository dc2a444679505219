"""Holds a job's process to its limits, and makes the reply once it has ended."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from typing import IO, Callable

from . import machine_faults, protocol
from .adapter import Job
from .deaths import Stop
from .job_report import first_seconds, packed_results
from .protocol import Ending, Reply, Value

POLL_SECONDS = 0.05
IMPORT_SECONDS = 300


class HostGone(Exception):
    pass


def new_file(path: str) -> IO[bytes]:
    with contextlib.suppress(OSError):
        os.unlink(path)  # ext4 flushes a file to the disk when it is truncated and written again
    return open(path, "wb")


def new_report(job: Job) -> str:
    """Make an empty file for the job's report, and return its path."""
    report = _report_of(job)
    new_file(report).close()
    return report


def _report_of(job: Job) -> str:
    return os.path.join(job["scratch"], "job.jsonl")


def conclude(
    job: Job, ending: Ending, outputs: list[dict[str, Value]], printed: str, seconds: float
) -> Reply:
    """Return the reply, in which a fault of the machine replaces the ending. Remove the job's files."""
    machine_fault = machine_faults.find(job, ending, printed)
    if machine_fault:
        ending.update(machine_fault)
    if job["kind"] == "batch":
        ending["answer"] = {"models": _results_of_batch(job)}
    if os.path.exists(job["files"]):  # only now: the room that they took is evidence
        import shutil

        shutil.rmtree(job["files"], ignore_errors=True)
    reply = protocol.reply(ending, outputs, printed, seconds)
    if len(outputs) > 1:
        reply["first_seconds"] = first_seconds(_report_of(job))
    return reply


def _results_of_batch(job: Job) -> list[str]:
    """Return the JSON of each finished model's result, in which a fault of the machine replaces a failure."""
    texts = []
    for result in packed_results(_report_of(job)):
        machine_fault = None
        if result["state"] in ("error", "crash"):
            machine_fault = machine_faults.find(job, result, printed="")
        texts.append(json.dumps({**result, **(machine_fault or {})}))
    return texts


def watch(job: Job, pid: int, has_ended: Callable[[], bool]) -> Stop | None:
    """Wait until the job ends or passes a limit, and return that limit. `has_ended` waits a moment."""
    deadline = time.monotonic() + job["timeout"]
    reported_bytes = 0
    while not has_ended():
        if job["kind"] == "batch" and os.path.getsize(_report_of(job)) > reported_bytes:
            # A model has finished, and the next has the limit again.
            reported_bytes = os.path.getsize(_report_of(job))
            deadline = time.monotonic() + job["timeout"]
        overrun = time.monotonic() - deadline
        # The runs after the first have the limit again, so that they take nothing from it.
        if overrun > 0 and overrun > first_seconds(_report_of(job)):
            return "timeout"
        if job["memory"] and _resident_bytes(pid) > job["memory"]:
            return "memory"
    return None


def _resident_bytes(pid: int) -> int:
    """Return the memory that the system cannot take back: mapped weights do not count."""
    if sys.platform != "linux":
        return 0
    try:
        with open(f"/proc/{pid}/statm") as file:
            _, resident, shared = map(int, file.read().split()[:3])
    except (OSError, ValueError):
        return 0
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def offer_to_the_oom_killer() -> None:
    """Have the system kill a job, not the host, when memory runs out. Jobs inherit the setting."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
