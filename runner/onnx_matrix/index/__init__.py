"""The releases of a package, read from the user's package indexes and cached."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.errors import PackageIndexError
from onnx_matrix.index.listed import Release
from onnx_matrix.index.sources import Settings, settings

__all__ = ["Release", "Settings", "release", "releases", "settings"]

FRESH_FOR = 6 * 3600


@dataclass(frozen=True)
class _Listing:
    fetched: float
    releases: tuple[Release, ...]


_listings: dict[Path, _Listing] = {}
_fetched_now: set[Path] = set()
_lock = threading.Lock()


def releases(package: str, *, refresh: bool = False, index: str | None = None) -> tuple[Release, ...]:
    """Oldest first. A stale list serves when the index cannot be reached."""
    indexes = Settings(index.rstrip("/"), ()) if index else settings()
    path = storage.cache_root() / "index" / f"{package}-{storage.digest(indexes)[:12]}.json"
    with _lock:
        known = _listings.get(path) or storage.recall(path, _Listing)
        stale = known is None or refresh or not 0 <= time.time() - known.fetched < FRESH_FOR
        if known is None or (stale and path not in _fetched_now):
            from onnx_matrix.index.pages import fetch

            _fetched_now.add(path)
            try:
                known = _Listing(time.time(), fetch(package, indexes))
                storage.save(path, known)
            except PackageIndexError:
                if known is None:
                    raise
        _listings[path] = known
    return known.releases


def release(package: str, version: str) -> Release | None:
    for refresh in (False, True):
        for candidate in releases(package, refresh=refresh):
            if candidate.version == version:
                return candidate
    return None
