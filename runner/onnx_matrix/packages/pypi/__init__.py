"""The releases of a package, read from the user's package indexes and cached."""

import contextlib
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from onnx_matrix import scope, storage
from onnx_matrix.errors import PackageIndexError
from onnx_matrix.packages.pypi.indexes import Settings, settings
from onnx_matrix.packages.pypi.listed import File, Release
from onnx_matrix.record import Record

__all__ = ["File", "Release", "Settings", "release", "releases", "settings"]

_LIST_FORMAT = 2
FRESH_SECONDS = 6 * 3600
_ASK_AGAIN_SECONDS = 600
_FETCH_SECONDS = 20
# Shorter, since the stale list can serve.
_REFRESH_SECONDS = 5


class _Listing(Record):
    fetched: float
    releases: tuple[Release, ...]

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.fetched < FRESH_SECONDS


@dataclass
class _Memory:
    listings: dict[Path, _Listing] = field(default_factory=dict)
    asked: dict[Path, float] = field(default_factory=dict)
    """When each list was last asked for."""
    failed: dict[Settings, float] = field(default_factory=dict)
    """When each index last failed to answer."""
    lock: threading.Lock = field(default_factory=threading.Lock)


@scope.cached
def _memory() -> _Memory:
    return _Memory()


def releases(package: str, *, refresh: bool = False) -> tuple[Release, ...]:
    """List a package's releases, oldest first. A stale list serves when the index cannot be reached."""
    indexes = settings()
    # A token that is renewed every day still names the same index.
    key = storage.digest(_LIST_FORMAT, [storage.without_passwords(url) for url in indexes.places])
    path = storage.cache_root() / "index" / f"{package}-{key[:12]}.json"
    memory = _memory()
    with memory.lock:
        known = memory.listings.get(path) or storage.load_cached(path, _Listing)
        if known is None:
            known = _fetch_and_store(package, indexes, path, _FETCH_SECONDS)
        elif (refresh or not known.is_fresh) and not _was_asked_lately(path, indexes):
            try:
                known = _fetch_and_store(package, indexes, path, _REFRESH_SECONDS)
            except PackageIndexError:
                memory.failed[indexes] = time.time()
        memory.listings[path] = known
    return known.releases


def _was_asked_lately(path: Path, indexes: Settings) -> bool:
    memory = _memory()
    last_try = max(memory.asked.get(path, 0), memory.failed.get(indexes, 0))
    return time.time() - last_try < _ASK_AGAIN_SECONDS


def _fetch_and_store(package: str, indexes: Settings, path: Path, timeout: float) -> _Listing:
    from onnx_matrix.packages.pypi.pages import fetch

    _memory().asked[path] = time.time()
    listing = _Listing(time.time(), fetch(package, indexes, timeout))
    with contextlib.suppress(OSError):  # the list is good even where it cannot be kept
        storage.save(path, listing)
    return listing


def release(package: str, version: str) -> Release | None:
    """Find one release, asking the index again if the cached list lacks it."""
    for refresh in (False, True):
        for candidate in releases(package, refresh=refresh):
            if candidate.version == version:
                return candidate
    return None
