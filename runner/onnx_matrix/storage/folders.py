"""The cache folder, with its scratch folders and locks."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from onnx_matrix import scope


def cache_root() -> Path:
    """`ONNX_MATRIX_CACHE`, or else the user's cache folder."""
    chosen = os.environ.get("ONNX_MATRIX_CACHE")
    return _root(chosen or "")


@functools.cache
def _root(chosen: str) -> Path:
    if chosen:
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("onnx-matrix")


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def scratch() -> Path:
    """The current scope's temporary folder. It is inside the cache, so that a rename out of it is atomic."""
    return scope.resource(("scratch", cache_root(), os.getpid()), _new_scratch, _remove)


def _new_scratch() -> Path:
    folder = cache_root() / "runs" / f"{os.getpid()}-{os.urandom(4).hex()}"
    folder.mkdir(parents=True)
    return folder


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def keep_no_outcomes() -> None:
    """Have the current scope put its tensors and outcomes in its scratch folder, so that they go with it."""
    _outcome_roots()[cache_root()] = scratch()


def outcome_root() -> Path:
    """The folder that holds tensors, outcomes and measured noise: the cache, unless the scope keeps none."""
    root = cache_root()
    return _outcome_roots().get(root, root)


def _outcome_roots() -> dict[Path, Path]:
    return scope.resource("outcome roots", dict, lambda roots: None)


def mark_cache_in_use() -> None:
    """Keep `cache prune` away until the scope ends. It looks for the scratch folders of live runs."""
    scratch()


def scratch_path(suffix: str = "") -> Path:
    return scratch() / f"{os.urandom(8).hex()}{suffix}"


def shipped(name: str) -> Path:
    """A folder of the project (`cases`, `images`): in the checkout, or where the wheel packs it."""
    package = Path(__file__).parents[1]
    packed = package / "shipped" / name
    return packed if packed.is_dir() else package.parents[1] / name


@contextlib.contextmanager
def locked(name: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Exclude other threads and processes. The system drops the lock if its holder dies."""
    import filelock

    lock = filelock.FileLock(cache_folder("locks") / f"{name}.lock")
    try:
        held = lock.acquire(timeout=0)
    except filelock.Timeout:
        on_wait()
        held = lock.acquire()
    with held:
        yield
