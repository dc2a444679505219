"""System calls of Linux, made from a Windows Python that Wine runs on x86_64.

A process of Wine is a process of Linux, so it can fork, although Windows offers no call for that.
"""

from __future__ import annotations

import contextlib
import ctypes

# The numbers of the calls.
_READ = 0
_WRITE = 1
_CLOSE = 3
_PIPE = 22
_GETPID = 39
_FORK = 57
_WAIT4 = 61
_ARCH_PRCTL = 158
_EXIT_GROUP = 231
_EINTR = 4
_ARCH_REQ_XCOMP_PERM = 0x1023
_XFEATURE_XTILEDATA = 18
_CHUNK = 1 << 13
# A function of Windows' calling convention: call(number, first, second, third).
_MACHINE_CODE = bytes.fromhex(
    "57 56"  # push rdi; push rsi
    "48 89 c8"  # mov rax, rcx
    "48 89 d7"  # mov rdi, rdx
    "4c 89 c6"  # mov rsi, r8
    "4c 89 ca"  # mov rdx, r9
    "4d 31 d2"  # xor r10, r10
    "0f 05"  # syscall
    "5e 5f c3"  # pop rsi; pop rdi; ret
)
_MEM_COMMIT_AND_RESERVE = 0x3000
_PAGE_EXECUTE_READWRITE = 0x40


class Linux:
    """None of these calls involves Wine's server."""

    def __init__(self) -> None:
        allocate = ctypes.CDLL("kernel32").VirtualAlloc  # x86_64 has only one calling convention
        allocate.restype = ctypes.c_void_p
        address = allocate(None, len(_MACHINE_CODE), _MEM_COMMIT_AND_RESERVE, _PAGE_EXECUTE_READWRITE)
        ctypes.memmove(address, _MACHINE_CODE, len(_MACHINE_CODE))
        word = ctypes.c_ssize_t
        self._function = ctypes.PYFUNCTYPE(word, word, word, word, word)(address)

    def allow_amx(self) -> None:
        """Let this process and its forks use AMX. Linux wants to be asked, and a Windows build never does."""
        with contextlib.suppress(OSError):  # the CPU or the kernel has none
            self._call(_ARCH_PRCTL, _ARCH_REQ_XCOMP_PERM, _XFEATURE_XTILEDATA)

    def fork(self) -> int:
        return self._call(_FORK)

    def getpid(self) -> int:
        return self._call(_GETPID)

    def wait(self, pid: int) -> int:
        """Wait for a child to end. Return its exit code, or the negative of the signal that ended it."""
        status = ctypes.c_int()
        self._call(_WAIT4, pid, ctypes.addressof(status))
        signal = status.value & 0x7F
        return -signal if signal else status.value >> 8

    def pipe(self) -> tuple[int, int]:
        """Return the descriptors of a new pipe's reading end and writing end."""
        ends = (ctypes.c_int * 2)()
        self._call(_PIPE, ctypes.addressof(ends))
        return ends[0], ends[1]

    def close(self, descriptor: int) -> None:
        self._call(_CLOSE, descriptor)

    def write(self, descriptor: int, data: bytes) -> None:
        """Write a few bytes."""
        buffer = ctypes.create_string_buffer(data)
        self._call(_WRITE, descriptor, ctypes.addressof(buffer), len(data))

    def read_line(self, descriptor: int) -> bytes:
        """Read until there is a whole line. Return nothing if the other end is closed first."""
        buffer = ctypes.create_string_buffer(_CHUNK)
        line = b""
        while not line.endswith(b"\n"):
            size = self._call(_READ, descriptor, ctypes.addressof(buffer), _CHUNK)
            if not size:
                return b""
            line += buffer.raw[:size]
        return line

    def exit(self, code: int) -> None:
        self._call(_EXIT_GROUP, code)

    def _call(self, number: int, first: int = 0, second: int = 0, third: int = 0) -> int:
        result = -_EINTR
        while result == -_EINTR:
            result = self._function(number, first, second, third)
        if result < 0:
            raise OSError(-result, f"Linux refused system call {number}")
        return result
