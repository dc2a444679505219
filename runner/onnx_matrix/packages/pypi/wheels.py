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
from onnx_matrix.log import Log
from onnx_matrix.packages import pypi, seals
from onnx_matrix.packages.pypi import builds
from onnx_matrix.packages.pypi.compatibility import Machine, choose_python
from onnx_matrix.requirements import Requirements

__all__ = ["RECORD", "Machine", "Site", "install", "python_for", "ready"]

RECORD = "environment.json"
# How systems are spelt in the digests that name environments' folders.
_SYSTEM_KEYS = {"macos": "darwin", "windows": "win32"}


@dataclass(frozen=True)
class Site:
    label: str
    arch: str
    python: str
    packages: tuple[str, ...]
    facts: dict[str, str] = field(default_factory=dict)
    path: str = ""


Source = builds.Choice | pypi.Release


@contextlib.contextmanager
def _asking_an_index() -> Iterator[None]:
    try:
        yield
    except PackageIndexError as error:
        raise Unavailable("no-index", str(error)) from None


def _source(requirements: Requirements, machine: Machine) -> Source:
    """The files that the runtime is to come from."""
    with _asking_an_index():
        if builds.is_build(requirements):
            return builds.choose(requirements, machine)
        release = pypi.release(requirements.package, requirements.version or "")
    if release is None:
        raise Unavailable("no-wheel", f"The index does not list {requirements.label}.")
    return release


def _folder(requirements: Requirements, machine: Machine, source: Source) -> Path:
    """Named for the runtime's files, so that other files under the same version are another environment."""
    requirements = replace(requirements, version=source.version)
    contents = source.facts if isinstance(source, builds.Choice) else source.contents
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
    return _python(requirements, machine, _source(requirements, machine))


def _python(requirements: Requirements, machine: Machine, source: Source) -> str:
    return (
        source.python if isinstance(source, builds.Choice) else choose_python(requirements, machine, source)
    )


def ready(requirements: Requirements, machine: Machine) -> bool:
    """Whether it has been installed. `install` may yet find it damaged."""
    return (_folder(requirements, machine, _source(requirements, machine)) / RECORD).exists()


def _whole(folder: Path, check: bool = True) -> Site | None:
    site = storage.load_cached(folder / RECORD, Site)
    if site is None or not seals.is_whole(folder / "site", check=check):
        return None
    return replace(site, path=str(folder / "site"))


def install(requirements: Requirements, machine: Machine, log: Log, *, check: bool = True) -> Site:
    """The environment, installed first if it is absent or damaged.

    Without `check`, the caller is to check its seal before it believes anything that ran there.
    """
    source = _source(requirements, machine)
    folder = _folder(requirements, machine, source)
    site = _whole(folder, check)
    if site is None:
        with storage.locked(folder.name), _asking_an_index():
            if not _whole(folder):
                _make(replace(requirements, version=source.version), machine, source, folder, log)
            site = _whole(folder)
    if site is None:
        raise Unavailable("broken-environment", f"Something changed {folder} as soon as it was installed.")
    os.utime(folder / RECORD)  # `cache prune` goes by the time of last use
    return site


def _make(requirements: Requirements, machine: Machine, source: Source, folder: Path, log: Log) -> None:
    """Installs into a temporary folder and renames it, so that an environment is whole or absent."""
    from onnx_matrix.packages.pypi import installer

    minor = _python(requirements, machine, source)
    again = " again: its files were damaged" if folder.exists() else ""
    log(f"Installing {requirements.label} for {machine.arch}, Python {minor}{again}")
    draft = storage.scratch_path()
    made = draft / "environment"
    made.mkdir(parents=True)
    try:
        if isinstance(source, builds.Choice):
            files = [builds.fetch(wheel, requirements, draft / "wheels") for wheel in source.wheels]
            order, facts = installer.Order(requirements, machine, minor, wheels=files), source.facts
        else:
            order, facts = installer.Order(requirements, machine, minor, source.last_upload), {}
        installer.install(order, draft / "site", log)
        storage.save(
            made / RECORD, Site(requirements.label, machine.arch, minor, _listed(draft / "site"), facts)
        )
        (draft / "site").rename(made / "site")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with seals.changing(folder / "site"):
            if os.path.lexists(folder):
                folder.rename(draft / "damaged")
            made.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _listed(site: Path) -> tuple[str, ...]:
    names = (folder.name.removesuffix(".dist-info").partition("-") for folder in site.glob("*.dist-info"))
    return tuple(sorted(f"{name.lower().replace('_', '-')}=={version}" for name, _, version in names))
