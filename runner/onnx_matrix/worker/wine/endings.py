"""Tells a failure of Wine from one of the runtime."""

from __future__ import annotations

import re
import signal

from .. import deaths
from ..protocol import Ending, failure

_WINE_FAILED = re.compile(
    r"^(?:wine: .*[Uu]nimplemented function|wine client error|wine: (?:could not|failed to|cannot)).*",
    re.MULTILINE,
)
# The system ends a process so when it passes a limit.
_LIMITS = (signal.SIGKILL, signal.SIGXFSZ)


def complaint_in(printed: str) -> str:
    """Return the line in which Wine says that it failed, or nothing."""
    match = _WINE_FAILED.search(printed)
    return match.group().strip()[:300] if match else ""


def wine_failed(why: str) -> Ending:
    detail = f"Wine failed, which says nothing of the runtime: {why.rstrip('.')}. Run the cell on Windows."
    return failure("unavailable", "emulator-failed", detail)


def from_exit_code(code: int) -> Ending:
    """Return the ending of a process that died. Linux sees only the low byte of a Windows status."""
    if code < 0 and -code not in _LIMITS:
        # Wine turns a program's own faults into exceptions.
        return wine_failed(f"its process died of signal {-code}")
    by_low_byte = {status & 0xFF: status for status in deaths.WINDOWS_FAULTS}
    return deaths.from_exit_code(by_low_byte.get(code, code))
