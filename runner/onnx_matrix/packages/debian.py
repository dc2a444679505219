"""Programs out of Debian or Ubuntu packages, fetched with apt and no root, and never installed."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import seals
from onnx_matrix.reasons import Reason

_APT_SECONDS = 1800
# The system's hooks are for its own package lists, not for a private copy.
_NO_HOOKS = "".join(
    f"#clear APT::Update::{hook};\n" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
)


def usable() -> bool:
    return all(map(shutil.which, ("apt-get", "dpkg-deb")))


def location(name: str) -> Path:
    return storage.cache_root() / "tools" / f"{name}-debian" / name


def install(name: str, sources: Sequence[tuple[str, str]], log: Log) -> Path:
    """Return the program, fetching it if need be. `sources` are packages to try, each with its path there."""
    program = location(name)
    if seals.is_whole(program.parent):
        return program
    with storage.locked(program.parent.name):
        if not seals.is_whole(program.parent):
            log(f"Fetching {name} with apt-get, without installing it")
            draft = storage.scratch_path()
            (draft / "lists" / "partial").mkdir(parents=True)
            try:
                unpacked = _fetch(name, sources, draft)
                program.parent.mkdir(parents=True, exist_ok=True)
                with seals.changing(program.parent):
                    unpacked.replace(program)
                    seals.store(seals.take(program.parent))
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return program


def install_tree(folder: Path, packages: Sequence[str], repair: Callable[[Path], None], log: Log) -> None:
    """Unpack all the packages into one folder, unless they are there. `repair` may alter it before use."""
    with storage.locked(folder.name):
        if seals.is_whole(folder):
            return
        log(f"Fetching {packages[0]} with apt-get, without installing it")
        draft = storage.scratch_path()
        (draft / "lists" / "partial").mkdir(parents=True)
        try:
            root = _fetch_all(packages, draft)
            repair(root)
            folder.parent.mkdir(parents=True, exist_ok=True)
            with seals.changing(folder):
                shutil.rmtree(folder, ignore_errors=True)
                root.rename(folder)
                seals.store(seals.take(folder))
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _fetch(name: str, sources: Sequence[tuple[str, str]], draft: Path) -> Path:
    printed: list[str] = []
    for options in _package_lists(draft, printed):
        for package, inside in sources:
            unpacked = draft / package / inside
            has_arrived = _unpack(package, options, draft, draft / package, printed)
            if has_arrived and unpacked.is_file() and not unpacked.is_symlink():
                return unpacked
    raise _failure(name, printed)


def _fetch_all(packages: Sequence[str], draft: Path) -> Path:
    printed: list[str] = []
    for attempt, options in enumerate(_package_lists(draft, printed)):
        root = draft / f"root-{attempt}"
        if all(_unpack(package, options, draft, root, printed) for package in packages):
            return root
    raise _failure(packages[0], printed)


def _package_lists(draft: Path, printed: list[str]) -> Iterator[list[str]]:
    """Yield apt's options for the system's lists of packages, and then for a fresh, private copy.

    The system's can be missing or out of date, and only root may renew them.
    """
    yield []
    (draft / "apt.conf").write_text(_NO_HOOKS)
    options = [
        "-c",
        str(draft / "apt.conf"),
        f"-oDir::State::Lists={draft / 'lists'}",
        f"-oDir::Cache={draft}",
    ]
    printed.append(processes.call(["apt-get", "-q", *options, "update"], timeout=_APT_SECONDS)[1])
    yield options


def _unpack(package: str, options: list[str], draft: Path, root: Path, printed: list[str]) -> bool:
    """Download a package and unpack it under `root`. Return whether that worked."""
    download = ["apt-get", "-q", *options, "download", package]
    printed.append(processes.call(download, timeout=_APT_SECONDS, cwd=draft)[1])
    for archive in draft.glob(f"{package}_*.deb"):
        code, output = processes.call(["dpkg-deb", "-x", str(archive), str(root)])
        printed.append(output)
        archive.unlink()
        if not code:
            return True
    return False


def _failure(name: str, printed: list[str]) -> Unavailable:
    log = "".join(printed)
    last = log.strip().rpartition("\n")[2]
    return Unavailable(Reason.INSTALL_FAILED, f"Cannot fetch {name} with apt-get: {last}", log)
