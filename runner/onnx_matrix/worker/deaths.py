"""The ending of a job whose process died or was stopped, and so could not report it."""

from __future__ import annotations

import re
import signal
import sys
from typing import Literal

from . import machine_faults
from .adapter import Job
from .job_report import CANNOT_REPORT
from .protocol import Ending, failure

# Why the worker stopped a job's process: it never imported the runtime, or it passed a limit.
Stop = Literal["import", "timeout", "memory"]

_SIGKILL = 9  # Windows has no name for it
# What QEMU prints of its own failures. "uncaught target signal" is its word for the program's.
_EMULATOR_FAILED = (
    r"(?m)^(?:qemu[\w-]*: (?!uncaught target signal|warning|Unsupported syscall).*"
    r"|.*QEMU internal SIG.*|Bail out! .*)"
)
WINDOWS_FAULTS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC0000374: "heap corruption",
    0xC0000409: "an abort",
}


def from_stop(job: Job, stop: Stop, code: int) -> Ending:
    if stop == "import":
        detail = f"The job's process ended with code {code} before it had imported the runtime."
        return failure("unavailable", "worker-failed", detail)
    if stop == "timeout":
        return failure("timeout", "timeout", f"No answer in {job['timeout']:g} s.")
    return failure("crash", "out-of-memory", f"Used more than the limit of {job['memory'] >> 20} MiB.")


def from_exit_code(code: int) -> Ending:
    """Return the ending of a process that ended by itself. A negative code is a signal's number."""
    if code == -_SIGKILL:
        detail = "Killed by the system (SIGKILL), which is how it ends a process when memory runs out."
        return failure("crash", "out-of-memory", detail)
    if code == CANNOT_REPORT:
        return machine_faults.no_room("Cannot write the job's result.")
    if sys.platform != "win32" and code == -signal.SIGXFSZ:
        detail = "The job wrote a file beyond the limit on file size. Raise it (ulimit -f), and run again."
        return failure("unavailable", "disk-full", detail)
    if code in WINDOWS_FAULTS:
        return failure("crash", "signal", f"Died of {WINDOWS_FAULTS[code]}.")
    if code < 0:
        name = _signal_name(-code)
        ending = failure("crash", "signal", f"Died of {name}.")
        ending["signal"] = name
        return ending
    return failure("crash", "exited", f"Ended its process with exit code {code}.")


def emulator_failure(code: int, printed: str) -> Ending | None:
    """Return the ending of an emulated job if the runtime cannot be blamed for it, and otherwise None."""
    complaint = re.search(_EMULATOR_FAILED, printed)
    if complaint:
        return failure("unavailable", "emulator-failed", f"The emulator failed: {complaint.group()[:300]}")
    if code == -signal.SIGILL:
        detail = (
            "Met an instruction that the emulated CPU lacks. Only real hardware can say whose fault that is."
        )
        return failure("unavailable", "emulator-failed", detail)
    return None


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return str(number)
