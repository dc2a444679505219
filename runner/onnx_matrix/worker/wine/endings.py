"""Tells a failure of Wine from one of the runtime."""

from __future__ import annotations

import re
import signal

from .. import deaths
from ..protocol import Ending, Reply, failure

_WINE_FAILED = re.compile(
    r"^(?:wine: .*[Uu]nimplemented function|wine client error|wine: (?:could not|failed to|cannot)).*",
    re.MULTILINE,
)
# The system ends a process so when it passes a limit.
_LIMITS = (signal.SIGKILL, signal.SIGXFSZ)
_ILLEGAL_INSTRUCTION = 0xC000001D


def complaint_in(printed: str) -> str:
    """Return the line in which Wine says that it failed, or nothing."""
    match = _WINE_FAILED.search(printed)
    return match.group().strip()[:300] if match else ""


def wine_failed(why: str) -> Ending:
    detail = f"Wine failed, which says nothing of the runtime: {why.rstrip('.')}. Run the cell on Windows."
    return failure("unavailable", "emulator-failed", detail)


def may_come_from_forking(reply: Reply, was_asleep: bool) -> bool:
    """Whether a forked job's failure must be confirmed. One that computed until its limit was only slow."""
    if reply["state"] == "timeout":
        return was_asleep
    return reply.get("reason") in ("runtime-error", "signal", "exited", "emulator-failed")


def unconfirmed_crash(forked: Reply) -> Ending:
    """Return the ending of a job that crashed in a fork, and then did not in a process of its own."""
    detail = (
        f"The job crashed in a forked process ({forked['detail'].rstrip('.')}), and not in one of its own. "
        "The cause is the fork, or a fault that comes and goes. Use ONNX_MATRIX_FORK=off with --repeat."
    )
    return failure("unavailable", "emulator-failed", detail)


def cpu_has_amx() -> bool:
    with open("/proc/cpuinfo") as file:
        return "amx_tile" in file.read()


def from_exit_code(code: int, is_amx_withheld: bool = False) -> Ending:
    """Return the ending of a process that died. Linux sees only the low byte of a Windows status."""
    if code < 0 and -code not in _LIMITS:
        # Wine turns a program's own faults into exceptions.
        return wine_failed(f"its process died of signal {-code}")
    by_low_byte = {status & 0xFF: status for status in deaths.WINDOWS_FAULTS}
    status = by_low_byte.get(code, code)
    if status == _ILLEGAL_INSTRUCTION and is_amx_withheld:
        return wine_failed("it met an illegal instruction, and this Wine cannot be given the CPU's AMX")
    return deaths.from_exit_code(status)
