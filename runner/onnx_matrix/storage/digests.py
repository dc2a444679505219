"""Hashes of values and of files."""

import contextlib
import functools
import hashlib
import os
import stat
import sys
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from onnx_matrix.storage.folders import cache_root
from onnx_matrix.storage.records import load_cached, save

if sys.platform == "win32":
    from onnx_matrix.storage import change_times

# A file's hash is remembered by this process from the first size on, and in the cache from the second.
_WORTH_REMEMBERING = 1 << 20
_WORTH_STORING = 16 << 20
_SECOND_NS = 10**9


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()


class Stamp(NamedTuple):
    """What the system says of a file. No write leaves it the same: `changed_ns` cannot be set back."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def stamp(path: Path | str) -> Stamp:
    status = os.stat(path)
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, changed_ns(path, status))


def changed_ns(path: Path | str, status: os.stat_result) -> int:
    """Return when the file with this status last changed, in its bytes or its attributes."""
    if sys.platform == "win32":
        return change_times.changed_ns(path, follow_symlinks=not stat.S_ISLNK(status.st_mode))
    return status.st_ctime_ns


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only when the system says that it changed."""
    before = stamp(path)
    if before.size < _WORTH_REMEMBERING:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return _large_file_digest(path.resolve(), before)


@functools.lru_cache(maxsize=4096)
def _large_file_digest(path: Path, before: Stamp) -> str:
    memo = cache_root() / "digests" / digest(str(path), *before)
    if known := load_cached(memo, str):
        return known
    _wait_for_next_tick(before)
    hashed = hash_file(path)
    if before.size >= _WORTH_STORING and stamp(path) == before:
        with contextlib.suppress(OSError):
            save(memo, hashed)
    return hashed


def _wait_for_next_tick(last: Stamp) -> None:
    """Sleep until the file system's clock has moved on, so that any further write gets a new stamp."""
    whole_seconds = last.changed_ns % _SECOND_NS == 0
    tick = 2.0 if whole_seconds else 0.02
    age = (time.time_ns() - last.changed_ns) / _SECOND_NS
    if 0 <= age < tick:
        time.sleep(tick - age)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
