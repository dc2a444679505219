"""Seals, which show whether an installed folder is still as it was installed.

A seal lists each file with its hash, and with the size and times that it had when it was hashed. A check
reads only the files whose size or times have changed. The change time is among them, which no program can
set back.
"""

import contextlib
import os
import stat
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.record import Record
from onnx_matrix.storage.digests import changed_ns, hash_file

NAME = "seal.json"
# No job reads these, and they are most of the files. ONNX Runtime needs sympy only for its tools.
_UNUSED_FOLDERS = {"tests", "test", "idlelib", "terminfo", "zoneinfo", "man", "conda-meta"}
_UNUSED_FOLDERS |= {"sympy", "mpmath", "f2py", "distutils", "transformers", "humanfriendly"}
# Type declarations, TypeScript's sources and source maps.
_UNUSED_FILES = (".pyi", ".ts", "js.map", ".ts.map")
# An added file of these kinds can change what is imported.
_IMPORTED = (".py", ".pth", ".so", ".pyd")

# The fields of `storage.Stamp`, of a link itself. A plain tuple is quicker to make and to decode.
Stamp = tuple[int, int, int, int]


class _Record(Record):
    installation: str
    """Drawn at random, to tell this installation from another that has taken its place."""
    files: dict[str, tuple[Stamp, str]]


# Environments share files through hard links, and each is read once.
_hashes: dict[Stamp, str] = {}
_seals: dict[Path, "Seal"] = {}


class Seal:
    """One installation in a folder. Once it is seen to be damaged, it stays so."""

    def __init__(self, folder: Path, record: _Record) -> None:
        self.folder = folder
        self.damage = ""
        """The first file that was found missing, altered or added."""
        self.bytecode_removed = 0
        """How many altered bytecode files have been removed, which mends them."""
        self._record = record
        self._libraries = [name for name in record.files if _is_library(name)]
        self._checked = 0.0
        self._lock = threading.Lock()

    def holds(self, *, within: float = 0, thorough: bool = False) -> bool:
        """Whether the folder is whole. A `thorough` check reads every file, whatever its times say.

        After a check in the last `within` seconds, only the native libraries are looked at: a running
        process goes on reading those from the disk.
        """
        with self._lock:
            recent = time.monotonic() - self._checked < within
            if not self.damage and not (recent and self._libraries_are_untouched()):
                self.damage = self._inspect(thorough)
                self._checked = time.monotonic()
            return not self.damage

    def hashes(self) -> dict[str, str]:
        """Each sealed file's SHA-256."""
        return {name: content.removesuffix("*") for name, (_, content) in self._record.files.items()}

    def _libraries_are_untouched(self) -> bool:
        files = self._record.files
        prefix = os.path.join(self.folder, "")
        try:
            return all(_stamp(prefix + name) == files[name][0] for name in self._libraries)
        except OSError:
            return False

    def _inspect(self, thorough: bool) -> str:
        """Return the first file that is missing, altered or added, or nothing. Remove altered bytecode."""
        known = self._record.files
        present = _stamps(self.folder)
        files = {}
        for name, (sealed_stamp, content) in known.items():
            stamp = present.pop(name, None)
            if stamp == sealed_stamp and not thorough:
                files[name] = (sealed_stamp, content)
            elif stamp and _content(self.folder / name, stamp, thorough) == content:
                files[name] = (stamp, content)
            elif not _is_bytecode(name) or not _remove(self.folder / name):
                return name
            elif stamp:
                self.bytecode_removed += 1
        for name, stamp in present.items():
            if _is_bytecode(name):
                files[name] = (stamp, _content(self.folder / name, stamp))
            elif name.endswith(_IMPORTED):
                return name
        if files != known and not self._renew(files):
            return NAME
        return ""

    def _renew(self, files: dict[str, tuple[Stamp, str]]) -> bool:
        """Store the new times. False if another run has installed the folder again meanwhile."""
        self._record = _Record(self._record.installation, files)
        with contextlib.suppress(OSError), changing(self.folder):  # a full disk only costs time
            stored = storage.load_cached(self.folder / NAME, _Record)
            if stored is None or stored.installation != self._record.installation:
                return False
            storage.save(self.folder / NAME, self._record)
        return True


def changing(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Return the lock to hold while a sealed folder is removed or replaced."""
    return storage.locked(f"seal-{storage.digest(str(folder))[:16]}")


def take(folder: Path) -> Seal:
    """A seal of the folder as it is now. It counts once it is given to `store`."""
    files = {}
    for name, stamp in _stamps(folder).items():
        files[name] = (stamp, _content(folder / name, stamp))
    return Seal(folder, _Record(os.urandom(8).hex(), files))


def store(seal: Seal) -> None:
    storage.save(seal.folder / NAME, seal._record)
    _seals[seal.folder] = seal


def load(folder: Path) -> Seal | None:
    """The seal that the folder has now, if any."""
    record = storage.load_cached(folder / NAME, _Record)
    if record is None:
        return None
    known = _seals.get(folder)
    if known is None or known._record.installation != record.installation:
        known = _seals[folder] = Seal(folder, record)
    return known


def is_whole(folder: Path, *, check: bool = True) -> bool:
    """Whether the folder matches its seal. Without `check`, only earlier checks count."""
    seal = load(folder)
    if seal is None:
        return False
    return seal.holds() if check else not seal.damage


def covering(paths: Iterable[str]) -> list[Seal]:
    """The seals that were last checked on the folders that hold these paths."""
    places = [Path(path) for path in paths]
    seals = []
    for folder, seal in _seals.copy().items():
        if any(place.is_relative_to(folder) for place in places):
            seals.append(seal)
    return seals


def mismatched_files(seal: Seal, claims: dict[str, set[str]]) -> list[str]:
    """The files that are missing, or that have none of the hashes which their packages claim for them."""
    sealed = seal.hashes()
    wrong = []
    for name, hashes in claims.items():
        if name not in sealed:
            sound = _is_bytecode(name) or os.path.lexists(seal.folder / name) or _is_unused(name)
        elif not hashes or sealed[name] in hashes:
            sound = True
        else:
            sound = _is_bytecode(name) and _remove(seal.folder / name)
        if not sound:
            wrong.append(name)
    return wrong


def _is_unused(name: str) -> bool:
    return name.endswith(_UNUSED_FILES) or not _UNUSED_FOLDERS.isdisjoint(name.split("/")[:-1])


def _is_bytecode(name: str) -> bool:
    """Python writes these as it runs, and writes again any that is removed."""
    return name.endswith(".pyc") and "__pycache__/" in name


def _is_library(name: str) -> bool:
    return name.endswith((".so", ".pyd", ".dll", ".dylib")) or ".so." in name


def _remove(path: Path) -> bool:
    """Delete the file, and return whether it is gone."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    return True


def _stamp(path: str) -> Stamp:
    status = os.lstat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, changed_ns(path, status)


def _stamps(folder: Path) -> dict[str, Stamp]:
    """Every file and link that a job could read, by its path in the folder."""
    stamps = {}
    waiting = [(str(folder), "")]
    while waiting:
        path, prefix = waiting.pop()
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _UNUSED_FOLDERS:
                        waiting.append((entry.path, f"{prefix}{entry.name}/"))
                elif not entry.name.endswith((*_UNUSED_FILES, ".part")):
                    try:
                        stamps[prefix + entry.name] = _stamp(entry.path)
                    except FileNotFoundError:
                        continue  # a temporary file of Python's
    stamps.pop(NAME, None)
    return stamps


def _content(path: Path, stamp: Stamp, again: bool = False) -> str:
    """A file's hash, with `*` if it is a program; where a link points; or nothing if it cannot be read."""
    if stamp in _hashes and not again:
        return _hashes[stamp]
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return f"-> {os.readlink(path)}"
        if not stat.S_ISREG(mode):
            return ""
        content = hash_file(path)
    except OSError:
        return ""
    if mode & stat.S_IXUSR:
        content += "*"
    _hashes[stamp] = content
    return content
