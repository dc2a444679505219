"""What the cache holds, and making room in it."""

import contextlib
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import UsageError
from onnx_matrix.packages import sites
from onnx_matrix.record import Record

DEFAULT_DAYS = 30.0
_DAY = 86400
_HASH = "[0-9a-f]{64}"
_DRAFT = r"\..*\.part"
# Each folder of the cache, with the names that we give to what we put in it. The cache may have been
# pointed at a folder that holds someone's own `tools` or `runs`, so nothing else is ever touched.
# Sizes are counted in this order: a file that is linked from two belongs to the first.
_OWN_NAMES = {
    "environments": r".+-[0-9a-f]{10}",
    "tools": r".+-(linux|osx|win)-\w+-[0-9a-f]{8}|(qemu-\w+|wine)-debian",
    "downloads": "uv|conda|npm",
    "outcomes": rf"[0-9a-f]{{62}}\.(json|varies)|{_DRAFT}",
    "blobs": f"{_HASH}|{_DRAFT}",
    "runs": r"\d+-[0-9a-f]{8}",
    "workers": "[0-9a-f]{16}",
    "index": r".+-[0-9a-f]{12}\.json",
    "noise": rf"(slow-)?{_HASH}\.json",
    "suites": r"onnx-.+|generated-[0-9a-f]{12}",
    **dict.fromkeys(("digests", "prepared", "proofs", "surveys"), _HASH),
}
_KINDS = {
    "environments": "installed runtimes",
    "tools": "interpreters, emulators, Wine and system libraries",
    "downloads": "packages that no environment uses, and their indexes",
    "outcomes": "what cells did with cases",
    "blobs": "inputs, outputs and derived models",
    "other": "scratch folders and small records",
}


class Installed(Record):
    name: str
    size: int
    """Its size alone. Environments share files, so together they take less than the sum."""
    last_used: float


class Usage(Record):
    root: str
    sizes: dict[str, int]
    environments: tuple[Installed, ...]

    @property
    def total(self) -> int:
        return sum(self.sizes.values())


class Pruned(Record):
    root: str
    environments: int
    outcomes: int
    freed: int
    left: int


def usage() -> Usage:
    seen: set[tuple[int, int]] = set()
    sizes = dict.fromkeys(_KINDS, 0)
    installed = []
    for folder in _OWN_NAMES:
        kind = folder if folder in _KINDS else "other"
        for path in _entries(folder):
            files = _files(path)
            sizes[kind] += sum(size for inode, size in files.items() if inode not in seen)
            seen.update(files)
            if folder == "environments":
                installed.append(Installed(_name(path), sum(files.values()), _last_used(path)))
    newest_first = sorted(installed, key=lambda one: -one.last_used)
    return Usage(str(storage.cache_root()), sizes, tuple(newest_first))


def prune(older_than_days: float = DEFAULT_DAYS, everything: bool = False) -> Pruned:
    """Remove environments last used, and outcomes made, longer ago than that; and what only they needed."""
    if not older_than_days >= 0:
        raise UsageError(f"An age of {older_than_days:g} days is not possible.", "Give 0 or more.")
    if not storage.cache_root().is_dir():
        return Pruned(str(storage.cache_root()), 0, 0, 0, 0)
    _refuse_while_in_use()
    try:
        with storage.locked("prune"):
            before = usage().total
            unwanted = _everything() if everything else _stale(time.time() - older_than_days * _DAY)
            unwanted["runs"] = [run for run in _entries("runs") if not _is_live(run)]
            _refuse_while_in_use()  # the search took time
            _remove([path for paths in unwanted.values() for path in paths])
    except OSError as error:
        raise UsageError(f"Cannot prune the cache: {error}.", "Check who owns its files.") from None
    left = usage().total
    outcomes = sum(path.suffix == ".json" for path in unwanted["outcomes"])
    return Pruned(
        str(storage.cache_root()), len(unwanted["environments"]), outcomes, max(0, before - left), left
    )


def _entries(folder: str) -> list[Path]:
    """List what this product put in a folder of the cache."""
    pattern = f"{folder}/[0-9a-f][0-9a-f]/*" if folder == "outcomes" else f"{folder}/*"
    paths = [
        path for path in storage.cache_root().glob(pattern) if re.fullmatch(_OWN_NAMES[folder], path.name)
    ]
    if folder == "environments":
        return [path for path in paths if (path / "site").is_dir()]
    return paths


def _everything() -> dict[str, list[Path]]:
    return {folder: _entries(folder) for folder in _OWN_NAMES}


def _stale(cutoff: float) -> dict[str, list[Path]]:
    """List, by folder, what was last used before the cutoff, and what only that needed."""
    unwanted = {}
    for folder in ("environments", "outcomes", "workers", "digests", "noise"):
        unwanted[folder] = [path for path in _entries(folder) if _last_used(path) <= cutoff]
    # Of the tools, only Wine is large enough to matter, and records its use.
    wine = [path for path in _entries("tools") if path.name.startswith("wine-")]
    unwanted["tools"] = [path for path in wine if _last_used(path) <= cutoff]
    # That a result varies stays true however long ago it was seen.
    unwanted["outcomes"] = [path for path in unwanted["outcomes"] if path.suffix != ".varies"]
    kept = set(_entries("outcomes")) - set(unwanted["outcomes"])
    needed: set[str] = set()
    for outcome in kept:
        needed.update(name.decode() for name in re.findall(_HASH.encode(), outcome.read_bytes()))
    unwanted["blobs"] = [path for path in _entries("blobs") if path.name not in needed]
    # An environment's files are links into the downloads, which would keep them on the disk.
    unwanted["downloads"] = _entries("downloads") if unwanted["environments"] else []
    return unwanted


def _pid_of(run: Path) -> int:
    return int(run.name.partition("-")[0])


def _is_live(run: Path) -> bool:
    try:
        return processes.is_alive(_pid_of(run), since=run.stat().st_mtime)
    except FileNotFoundError:
        return False


def _refuse_while_in_use() -> None:
    pids = {_pid_of(run) for run in _entries("runs") if _is_live(run)} - {os.getpid()}
    if pids:
        raise UsageError(
            f"Another run (process {', '.join(map(str, sorted(pids)))}) is using {storage.cache_root()}.",
            "Prune when it has ended.",
        )


def _remove(paths: list[Path]) -> None:
    """Delete files and folders. A folder is first moved aside, so that a kill leaves none half emptied."""
    aside = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            else:
                # The next prune takes what a kill leaves there for a dead run's.
                aside.append(path.rename(storage.cache_folder("runs") / f"0-{os.urandom(4).hex()}"))
    for folder in aside:
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            _make_writable(folder)
            shutil.rmtree(folder)


def _make_writable(folder: Path) -> None:
    # What is read-only cannot be deleted on Windows, nor emptied elsewhere.
    for name, status in _walk(str(folder)):
        if stat.S_ISLNK(status.st_mode):
            continue
        if stat.S_ISDIR(status.st_mode) or os.name == "nt":
            os.chmod(name, stat.S_IRWXU)


def _walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and all below it. Follow no link, and pass over what another run removes meanwhile."""
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(path):
                yield from _walk(os.path.join(path, name))


def _files(path: Path) -> dict[tuple[int, int], int]:
    """Sizes by device and inode, so that hard links count once."""
    regular = (status for _, status in _walk(str(path)) if stat.S_ISREG(status.st_mode))
    return {(status.st_dev, status.st_ino): status.st_size for status in regular}


def _last_used(path: Path) -> float:
    for mark in (path / sites.RECORD, path):
        with contextlib.suppress(OSError):
            return mark.lstat().st_mtime
    return 0.0


def _name(environment: Path) -> str:
    site = storage.load_cached(environment / sites.RECORD, sites.Site)
    return site.title if site else environment.name


def spoken_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:.1f} GiB"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'' if number == 1 else 's'}"


def render(report: Usage | Pruned) -> str:
    if isinstance(report, Pruned):
        removed = f"{_count(report.environments, 'environment')} and {_count(report.outcomes, 'outcome')}"
        return f"Removed {removed}: {spoken_size(report.freed)} freed, {spoken_size(report.left)} left."
    lines = [report.root, ""]
    lines += [f"  {kind:<13}{spoken_size(size):>9}  {_KINDS[kind]}" for kind, size in report.sizes.items()]
    lines.append(f"  {'total':<13}{spoken_size(report.total):>9}")
    if report.environments:
        lines += ["", f"  {'environment':<54}{'size':>9}  last used"]
    for one in report.environments:
        day = time.strftime("%Y-%m-%d", time.localtime(one.last_used))
        lines.append(f"  {one.name[:53]:<54}{spoken_size(one.size):>9}  {day}")
    return "\n".join(lines)
