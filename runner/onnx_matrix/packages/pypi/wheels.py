"""A folder of installed wheels, for this machine or for another that is emulated or in a container."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.host import host_system
from onnx_matrix.log import Log
from onnx_matrix.packages import pypi, seals
from onnx_matrix.packages.pypi import builds
from onnx_matrix.packages.pypi.compatibility import Machine, choose_python
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements

__all__ = ["RECORD", "Machine", "Site", "install", "is_installed", "python_for"]

RECORD = "environment.json"
# How systems are spelt in the digests that name environments' folders.
_SYSTEM_KEYS = {"macos": "darwin", "windows": "win32"}


@dataclass(frozen=True)
class Site:
    """A folder of installed wheels, as its record describes it."""

    label: str
    arch: str
    python: str
    packages: tuple[str, ...]
    facts: dict[str, str] = field(default_factory=dict)
    path: str = ""
    system: str = ""

    @property
    def place(self) -> str:
        return _place(self.system, self.arch)


def _place(system: str, arch: str) -> str:
    """Name the architecture, after the system if that is not this machine's."""
    return arch if system in ("", host_system()) else f"{system}/{arch}"


_Origin = builds.Choice | pypi.Release


@contextlib.contextmanager
def _index_errors_as_unavailable() -> Iterator[None]:
    try:
        yield
    except PackageIndexError as error:
        raise Unavailable(Reason.NO_INDEX, str(error)) from None


def _origin(requirements: Requirements, machine: Machine) -> _Origin:
    """The files that the runtime is to come from."""
    with _index_errors_as_unavailable():
        if builds.is_build(requirements):
            return builds.choose(requirements, machine)
        release = pypi.release(requirements.package, requirements.version or "")
    if release is None:
        raise Unavailable(Reason.NO_WHEEL, f"The index does not list {requirements.label}.")
    return release


def _folder(requirements: Requirements, machine: Machine, origin: _Origin) -> Path:
    """Return the environment's folder. Other files under the same version get another one."""
    requirements = replace(requirements, version=origin.version)
    contents = origin.facts if isinstance(origin, builds.Choice) else origin.contents
    identity = (
        requirements.package,
        requirements.version,
        requirements.extras,
        requirements.also,
        requirements.without,
        requirements.dated,
    )
    build_index = storage.without_passwords(requirements.index or "")
    fit = {"arch": machine.arch, "glibc": machine.glibc, "python": machine.python}
    system = "" if machine.glibc else _SYSTEM_KEYS.get(machine.system, machine.system)
    key = storage.digest(identity, contents, build_index, requirements.python, fit, system)
    name = re.sub(r"[^\w.]+", "-", f"{requirements.label[:100]} {machine.arch}")
    return storage.cache_root() / "environments" / f"{name}-{key[:10]}"


def python_for(requirements: Requirements, machine: Machine) -> str:
    """The minor version that `install` would choose."""
    return _python(requirements, machine, _origin(requirements, machine))


def _python(requirements: Requirements, machine: Machine, origin: _Origin) -> str:
    if isinstance(origin, builds.Choice):
        return origin.python
    return choose_python(requirements, machine, origin)


def is_installed(requirements: Requirements, machine: Machine) -> bool:
    """Whether it has been installed. `install` may yet find it damaged."""
    return (_folder(requirements, machine, _origin(requirements, machine)) / RECORD).exists()


def _load_if_whole(folder: Path, check: bool = True) -> Site | None:
    site = storage.load_cached(folder / RECORD, Site)
    if site is None or not seals.is_whole(folder / "site", check=check):
        return None
    return replace(site, path=str(folder / "site"))


def install(requirements: Requirements, machine: Machine, log: Log, *, check: bool = True) -> Site:
    """Return the environment, installed first if it is absent or damaged.

    Without `check`, the caller is to check its seal before it believes anything that ran there.
    """
    origin = _origin(requirements, machine)
    folder = _folder(requirements, machine, origin)
    site = _load_if_whole(folder, check)
    if site is None:
        with storage.locked(folder.name), _index_errors_as_unavailable():
            if not _load_if_whole(folder):
                _create(replace(requirements, version=origin.version), machine, origin, folder, log)
            site = _load_if_whole(folder)
    if site is None:
        raise Unavailable(
            Reason.BROKEN_ENVIRONMENT, f"Something changed {folder} as soon as it was installed."
        )
    os.utime(folder / RECORD)  # `cache prune` goes by the time of last use
    return site


def _create(requirements: Requirements, machine: Machine, origin: _Origin, folder: Path, log: Log) -> None:
    """Install into a temporary folder and rename it, so that an environment is whole or absent."""
    from onnx_matrix.packages.pypi import installer

    minor = _python(requirements, machine, origin)
    again = " again: its files were damaged" if folder.exists() else ""
    log(f"Installing {requirements.label} for {_place(machine.system, machine.arch)}, Python {minor}{again}")
    draft = storage.scratch_path()
    made = draft / "environment"
    made.mkdir(parents=True)
    try:
        if isinstance(origin, builds.Choice):
            files = [builds.fetch(wheel, requirements, draft / "wheels") for wheel in origin.wheels]
            order = installer.Order(requirements, machine, minor, wheels=files)
            facts = origin.facts
        else:
            order = installer.Order(requirements, machine, minor, origin.last_upload)
            facts = {}
        installer.install(order, draft / "site", log)
        packages = _packages_in(draft / "site")
        site = Site(requirements.label, machine.arch, minor, packages, facts, system=machine.system)
        storage.save(made / RECORD, site)
        (draft / "site").rename(made / "site")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with seals.changing(folder / "site"):
            if os.path.lexists(folder):
                folder.rename(draft / "damaged")
            made.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _packages_in(site: Path) -> tuple[str, ...]:
    packages = []
    for folder in site.glob("*.dist-info"):
        name, _, version = folder.name.removesuffix(".dist-info").partition("-")
        packages.append(f"{name.lower().replace('_', '-')}=={version}")
    return tuple(sorted(packages))
