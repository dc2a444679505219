"""A container's standard streams, which the engine carries over one socket."""

import contextlib
import io
import socket
import struct
from typing import Any

_HEADER = struct.Struct(">BxxxI")
_STDERR = 2
_LOG_TAIL_BYTES = 8000


class Streams(io.RawIOBase):
    """Writes go to standard input and reads give standard output; the end of standard error is kept."""

    def __init__(self, attached: Any) -> None:
        # The SDK hands over a socket, a named pipe or an SSH channel, or a read-only file around a socket.
        self._attached = attached
        self._socket = getattr(attached, "_sock", attached)
        self._socket.settimeout(None)
        self._left_in_frame = 0
        self.log_tail = b""

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        try:
            self._socket.sendall(bytes(data))
        except OSError as error:
            raise BrokenPipeError from error
        return len(data)

    def readinto(self, buffer: Any) -> int:
        try:
            while not self._left_in_frame:
                stream, size = _HEADER.unpack(self._read_exactly(_HEADER.size))
                if stream == _STDERR:
                    self.log_tail = (self.log_tail + self._read_exactly(size))[-_LOG_TAIL_BYTES:]
                else:
                    self._left_in_frame = size
            data = self._read_up_to(min(len(buffer), self._left_in_frame))
        except EOFError:
            return 0
        self._left_in_frame -= len(data)
        buffer[: len(data)] = data
        return len(data)

    def hang_up(self) -> None:
        """Wakes a thread that is reading or writing, and closes the container's standard input."""
        with contextlib.suppress(OSError, RuntimeError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for holder in (getattr(self._attached, "_response", None), self._attached, self._socket):
            if holder is not None:
                with contextlib.suppress(OSError, RuntimeError, ValueError):
                    holder.close()
        super().close()

    def _read_up_to(self, size: int) -> bytes:
        try:
            data: bytes = self._socket.recv(size)
        except Exception:  # a named pipe ends with an error that is no OSError
            raise EOFError from None
        if not data:
            raise EOFError
        return data

    def _read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += self._read_up_to(size - len(data))
        return data
