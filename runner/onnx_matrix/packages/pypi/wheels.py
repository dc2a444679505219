"""A folder of installed wheels, for this machine or for another that is emulated or in a container."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.log import Log
from onnx_matrix.packages import pypi, seals
from onnx_matrix.packages.pypi import builds
from onnx_matrix.packages.pypi.compatibility import Machine, choose_python
from onnx_matrix.requirements import Requirements

__all__ = ["RECORD", "Machine", "Site", "build_facts", "installed_beside", "provide", "python_for", "ready"]

RECORD = "environment.json"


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
    system_name = "" if machine.glibc else sys.platform
    key = storage.digest(identity, contents, build_index, requirements.python, machine, system_name)
    name = re.sub(r"[^\w.]+", "-", f"{requirements.label[:100]} {machine.arch}")
    return storage.cache_root() / "environments" / f"{name}-{key[:10]}"


def build_facts(requirements: Requirements) -> dict[str, str]:
    """The hashes of a build's wheels for this machine: one that is made again is another build."""
    if not builds.is_build(requirements):
        return {}
    with _asking_an_index():
        return builds.choose(requirements, Machine(host_arch())).facts


def python_for(requirements: Requirements, machine: Machine) -> str:
    """The minor version that `provide` would choose."""
    return _python(requirements, machine, _source(requirements, machine))


def _python(requirements: Requirements, machine: Machine, source: Source) -> str:
    return (
        source.python if isinstance(source, builds.Choice) else choose_python(requirements, machine, source)
    )


def ready(requirements: Requirements, machine: Machine) -> bool:
    """Whether it has been installed. `provide` may yet find it damaged."""
    return (_folder(requirements, machine, _source(requirements, machine)) / RECORD).exists()


def _whole(folder: Path, check: bool = True) -> Site | None:
    site = storage.load_cached(folder / RECORD, Site)
    if site is None or not seals.is_whole(folder / "site", check=check):
        return None
    return replace(site, path=str(folder / "site"))


def provide(requirements: Requirements, machine: Machine, log: Log, *, check: bool = True) -> Site:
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


def installed_beside(interpreter: str) -> tuple[str, ...]:
    """The packages of someone's own interpreter, for the record."""
    script = (
        "import importlib.metadata as m\n"
        "for d in m.distributions(): print(d.metadata['Name'], d.version, sep='==')"
    )
    code, output = processes.call([interpreter, "-c", script], timeout=60)
    if code:
        raise Unavailable("no-python", f"{interpreter} does not run as Python 3.8 or later.", output)
    return tuple(sorted({line for line in output.lower().split() if "==" in line}))
