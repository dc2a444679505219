"""When a file last changed, on Windows, where Python's `st_ctime` is the time of its creation."""

import ctypes
import os
import sys
from ctypes import wintypes
from pathlib import Path

assert sys.platform == "win32"

_READ_ATTRIBUTES = 0x80
_SHARE_ALL = 7
_OPEN_EXISTING = 3
_FOLDERS_TOO = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS
_THE_LINK_ITSELF = 0x00200000  # FILE_FLAG_OPEN_REPARSE_POINT
_BASIC_INFO = 0
_CHANGE_TIME = 3  # its place in FILE_BASIC_INFO, which is five words of 64 bits
_NO_HANDLE = wintypes.HANDLE(-1).value
_TICK_NS = 100
_TICKS_FROM_1601_TO_1970 = 116_444_736_000_000_000

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE


def changed_ns(path: Path | str, *, follow_symlinks: bool = True) -> int:
    """Return the time in nanoseconds since 1970, or 0 if the file system keeps none. Raises `OSError`."""
    name = os.fspath(path)
    flags = _FOLDERS_TOO if follow_symlinks else _FOLDERS_TOO | _THE_LINK_ITSELF
    handle = _kernel.CreateFileW(name, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, flags, None)
    if handle == _NO_HANDLE:
        code = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(code), name, code)
    info = (ctypes.c_int64 * 5)()
    _kernel.GetFileInformationByHandleEx(wintypes.HANDLE(handle), _BASIC_INFO, info, ctypes.sizeof(info))
    _kernel.CloseHandle(wintypes.HANDLE(handle))
    ticks: int = info[_CHANGE_TIME]
    return max(0, ticks - _TICKS_FROM_1601_TO_1970) * _TICK_NS
