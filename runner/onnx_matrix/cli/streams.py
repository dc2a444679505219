"""Standard streams that cannot fail: closed, unread or full, they must not cost a command its verdict."""

import io
import os
import select
import sys
from typing import Any, TextIO


class Outlet(io.RawIOBase):
    """Passes bytes on until a write fails, and drops them from then on."""

    def __init__(self, target: Any) -> None:
        self._target = target
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        while self.error is None:
            try:
                written: int | None = self._target.write(data)
            except OSError as error:
                self.error = error
                break
            if written is not None:
                return written
            select.select([], [self._target], [])  # the parent made its pipe non-blocking, and it is full
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._target.fileno())

    def isatty(self) -> bool:
        return bool(self._target.isatty())


def protect() -> Outlet:
    """Replace the standard streams with ones that never raise, and give the outlet of standard output."""
    _fill_closed_descriptors()
    sys.stdin = sys.stdin or _reopen(0, "r")
    sys.stdout, outlet = _wrap(sys.stdout or _reopen(1, "w"))
    sys.stderr, _ = _wrap(sys.stderr or _reopen(2, "w"))
    return outlet


def _fill_closed_descriptors() -> None:
    """Open the null device on those of 0, 1 and 2 that are closed, before a file or a lock gets one."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _reopen(descriptor: int, mode: str) -> Any:
    return open(descriptor, mode, encoding="utf-8", closefd=False)


def _wrap(stream: TextIO) -> tuple[TextIO, Outlet]:
    outlet = Outlet(open(stream.fileno(), "wb", buffering=0, closefd=False))  # noqa: SIM115
    buffer = io.BufferedWriter(outlet)
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True), outlet
