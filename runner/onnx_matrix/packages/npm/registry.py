"""The releases of a package, as the user's npm registry lists them. The list is cached."""

import contextlib
import json
import re
import shutil
import threading
import time
from pathlib import Path

from onnx_matrix import scope, storage, versions
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.packages.npm import client, node
from onnx_matrix.record import Record

_FRESH_SECONDS = 6 * 3600
_FETCH_SECONDS = 60
# A version goes into a command line and a folder's name.
_VERSION = re.compile(r"\d+\.\d+\.\d+(-[\w.-]+)?", re.ASCII)
_REMEDY = "Check the network, and the registry that `npm config get registry` names."
_lock = threading.Lock()


class Release(Record):
    version: str

    def is_regular(self, system: str) -> bool:
        """Whether it is a release, and no dev build. Each runs on every system."""
        return "-" not in self.version


class _Listing(Record):
    fetched: float
    releases: tuple[Release, ...]


@scope.cached
def _asked() -> set[Path]:
    """The lists that this call has already asked the registry for."""
    return set()


def releases(package: str, *, refresh: bool = False) -> tuple[Release, ...]:
    """List a package's releases, oldest first. A stale list serves when the registry cannot be reached."""
    path = storage.cache_root() / "index" / f"npm-{package}-{client.registry_key()}.json"
    with _lock:
        known = storage.load_cached(path, _Listing)
        is_fresh = known is not None and 0 <= time.time() - known.fetched < _FRESH_SECONDS
        if known and (path in _asked() or (is_fresh and not refresh)):
            return known.releases
        _asked().add(path)
        try:
            listed = fetch(package, node.install(lambda message: None))
        except (PackageIndexError, Unavailable) as error:
            if known:
                return known.releases
            if isinstance(error, Unavailable):
                raise PackageIndexError(error.detail, "Install Node.js, whose npm lists releases.") from None
            raise
        with contextlib.suppress(OSError):  # the list is good even where it cannot be kept
            storage.save(path, _Listing(time.time(), listed))
    return listed


def fetch(package: str, runner: node.Node) -> tuple[Release, ...]:
    """Ask the registry. Raises `PackageIndexError`."""
    project = storage.scratch_path()
    arguments = ["view", package, "versions", "--json", "--loglevel=error", "--fetch-retries=0"]
    try:
        code, output = client.run(runner, arguments, project, _FETCH_SECONDS)
    finally:
        shutil.rmtree(project, ignore_errors=True)
    # Node may warn before the answer, and npm prints a list of one as a string.
    answer = re.search(r'^(\[.*^\]|\[.*\]|".*")$', output, re.MULTILINE | re.DOTALL)
    if code or not answer:
        raise PackageIndexError(f"npm cannot list {package}: {client.summarise(output)}", _REMEDY)
    listed = json.loads(answer[0])
    if isinstance(listed, str):
        listed = [listed]
    return tuple(sorted((Release(text) for text in listed if _VERSION.fullmatch(text)), key=_order))


def _order(release: Release) -> tuple[tuple[int, ...], bool, str]:
    """A dev build comes before the release whose numbers it has."""
    return versions.numbers(release.version), release.is_regular(""), release.version
