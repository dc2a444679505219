"""A Wine: the machine's own where it serves, or else the distribution's, unpacked into the cache."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import processes, scope, storage, versions
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import debian, seals
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

_OLDEST = 8
# Later releases, and builds with Staging's patches, can take a program's system calls for those of Windows.
_NEWEST_THAT_FORKS = 10
INSTALL = f"Install 64-bit Wine {_OLDEST} or later."
_PACKAGES = ("wine64", "libwine", "libz-mingw-w64", "libunwind8")
# Where Debian's packages put things, from the root.
_PROGRAMS = "usr/lib/wine"
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_ZLIB = "usr/x86_64-w64-mingw32/lib/zlib1.dll"
# Wine takes a library in its own folder only if it has this mark after its DOS header.
_BUILTIN_MARK = b"Wine builtin DLL".ljust(32, b"\0")
_DOS_HEADER_SIZE = 64


class Wine(Record):
    loader: str
    server: str
    libraries: str = ""
    """A folder of Linux libraries that it needs and the machine may lack."""

    @property
    def version(self) -> str:
        """Such as `8.0 (Debian 8.0~repack-4)`; empty if it does not run."""
        return _version(self.loader)

    @property
    def serves(self) -> bool:
        return versions.numbers(self.version) >= (_OLDEST,)

    @property
    def can_fork(self) -> bool:
        is_plain = "staging" not in self.version.lower()
        return is_plain and versions.numbers(self.version)[:1] <= (_NEWEST_THAT_FORKS,)


@scope.cached
def _version(loader: str) -> str:
    code, output = processes.call([loader, "--version"], timeout=30)
    match = re.search(r"^wine-(\d.*)", output, re.MULTILINE)
    return match[1].strip() if match and not code else ""


def at_hand() -> Wine | None:
    """Return the Wine that `install` would give without fetching anything."""
    return next((wine for wine in _candidates() if wine.serves), None)


def obtainable() -> bool:
    return debian.usable() or at_hand() is not None


def install(log: Log) -> Wine:
    """Return a Wine, fetching one if need be, without checking its files. Raises `Unavailable`."""
    wine = at_hand()
    if wine is None:
        debian.install_tree(_location(), _PACKAGES, _repair, log)
        wine = _unpacked()
    if not wine.serves:
        why = f"is only {wine.version}" if wine.version else "does not run"
        raise Unavailable(Reason.NO_EMULATOR, f"The Wine that apt offers {why}. {INSTALL}")
    if wine.libraries:
        os.utime(_location())  # `cache prune` goes by the time of last use
    return wine


def is_damaged(loader: str) -> bool:
    """Whether this is the unpacked Wine, and its files have changed. `install` then fetches it again."""
    return loader == _unpacked().loader and not seals.is_whole(_location())


def _location() -> Path:
    return storage.cache_root() / "tools" / "wine-debian"


def _candidates() -> Iterator[Wine]:
    loader = shutil.which("wine64") or shutil.which("wine")
    server = shutil.which("wineserver")
    if loader and server:
        yield Wine(loader, server)
    programs = Path("/", _PROGRAMS)  # Debian's `wine64` alone puts nothing on PATH
    if (programs / "wine64").exists():
        yield Wine(str(programs / "wine64"), str(programs / "wineserver64"))
    if seals.is_whole(_location(), check=False):
        yield _unpacked()


def _unpacked() -> Wine:
    programs = _location() / _PROGRAMS
    return Wine(str(programs / "wine64"), str(programs / "wineserver64"), str(_location() / _LIBRARIES))


def _repair(root: Path) -> None:
    """Do to the unpacked packages what they need in order to run away from `/`."""
    script = root / _PROGRAMS / "wineserver"  # it names the server by its absolute path
    script.unlink()
    script.symlink_to("wineserver64")
    zlib = bytearray((root / _ZLIB).read_bytes())  # as libwine's postinst does
    zlib[_DOS_HEADER_SIZE : _DOS_HEADER_SIZE + len(_BUILTIN_MARK)] = _BUILTIN_MARK
    target = root / _LIBRARIES / "wine/x86_64-windows/zlib1.dll"
    target.unlink(missing_ok=True)
    target.write_bytes(zlib)
