"""A folder of installed packages in the cache, from any source. It is whole and sealed, or absent."""

import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import field

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_system
from onnx_matrix.packages import seals
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

RECORD = "environment.json"


class Site(Record):
    """A folder of installed packages, as its record describes it."""

    label: str
    arch: str
    python: str
    """Empty, as `arch` is, for packages from npm."""
    packages: tuple[str, ...]
    facts: dict[str, str] = field(default_factory=dict)
    path: str = ""
    system: str = ""

    @property
    def title(self) -> str:
        if not self.python:
            return f"{self.label}, from npm"
        return f"{self.label}, {place(self.system, self.arch)}, Python {self.python}"


# Makes and seals a folder whose parent is temporary. It also gets the words that end its progress message.
Fill = Callable[[Path, str], Site]


def place(system: str, arch: str) -> str:
    """Name the architecture, after the system if that is not this machine's."""
    return arch if system in ("", host_system()) else f"{system}/{arch}"


def install(folder: Path, fill: Fill, *, check: bool = True) -> Site:
    """Return the environment in `folder`, filled first if it is absent or damaged.

    Without `check`, the caller is to check its seal before it believes anything that ran there.
    """
    site = _load_if_whole(folder, check)
    if site is None:
        with storage.locked(folder.name):
            if not _load_if_whole(folder):
                _create(folder, fill)
            site = _load_if_whole(folder)
    if site is None:
        detail = f"Something changed {folder} as soon as it was installed."
        raise Unavailable(Reason.BROKEN_ENVIRONMENT, detail)
    os.utime(folder / RECORD)  # `cache prune` goes by the time of last use
    return site


def _load_if_whole(folder: Path, check: bool = True) -> Site | None:
    site = storage.load_cached(folder / RECORD, Site)
    if site is None or not seals.is_whole(folder / "site", check=check):
        return None
    return replace(site, path=str(folder / "site"))


def _create(folder: Path, fill: Fill) -> None:
    """Install into a temporary folder and rename it."""
    again = " again: its files were damaged" if folder.exists() else ""
    draft = storage.scratch_path()
    made = draft / "environment"
    made.mkdir(parents=True)
    try:
        storage.save(made / RECORD, fill(draft / "site", again))
        storage.move(draft / "site", made / "site")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with seals.changing(folder / "site"):
            if os.path.lexists(folder):
                storage.move(folder, draft / "damaged")
            storage.move(made, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
