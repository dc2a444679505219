"""A Windows library with no code, whose one function is another library's.

The layout is that of learn.microsoft.com/windows/win32/debug/pe-format.
"""

import struct

# Where the only section lies, both in the file and in memory, and also its size.
_PAGE = 0x1000
_X86_64 = 0x8664
_IS_A_LIBRARY = 0x2022
_READABLE_DATA = 0x40000040


def library(function: str, target: str) -> bytes:
    """Return a DLL that forwards `function` to `target`, which is written as `LIBRARY.FUNCTION`."""
    return _headers().ljust(_PAGE, b"\0") + _exports(function, target).ljust(_PAGE, b"\0")


def _headers() -> bytes:
    dos = struct.pack("<2s58xI", b"MZ", 64)
    optional = bytearray(240)
    struct.pack_into("<H", optional, 0, 0x20B)  # 64 bits
    struct.pack_into("<QII", optional, 24, 0x180000000, _PAGE, _PAGE)  # address, and alignments
    struct.pack_into("<II", optional, 56, 2 * _PAGE, _PAGE)  # sizes of the whole, and of the headers
    struct.pack_into("<H", optional, 68, 3)  # for the console
    struct.pack_into("<III", optional, 108, 16, _PAGE, _PAGE)  # 16 tables, of which the exports are first
    coff = struct.pack("<4sHH12xHH", b"PE", _X86_64, 1, len(optional), _IS_A_LIBRARY)
    section = struct.pack("<8s4I12xI", b".edata", _PAGE, _PAGE, _PAGE, _PAGE, _READABLE_DATA)
    return dos + coff + optional + section


def _exports(function: str, target: str) -> bytes:
    """Return the export table. An address that lies inside it is taken for the name of a target."""
    addresses = _PAGE + 40
    names = addresses + 4
    ordinals = names + 4
    name = ordinals + 2
    forward = name + len(function) + 1
    directory = struct.pack("<12x7I", name, 1, 1, 1, addresses, names, ordinals)
    return directory + struct.pack("<IIH", forward, name, 0) + f"{function}\0{target}\0".encode()
