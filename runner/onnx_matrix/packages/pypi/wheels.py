"""A folder of installed wheels, for this machine or for another that is emulated or in a container."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.errors import PackageIndexError, Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import pypi, sites
from onnx_matrix.packages.pypi import builds
from onnx_matrix.packages.pypi.compatibility import Machine, choose_python
from onnx_matrix.packages.sites import RECORD, Site
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements

__all__ = ["RECORD", "Machine", "Site", "install", "is_installed", "python_for"]

# How systems are spelt in the digests that name environments' folders.
_SYSTEM_KEYS = {"macos": "darwin", "windows": "win32"}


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


def install(requirements: Requirements, machine: Machine, log: Log, *, check: bool = True) -> Site:
    """Return the environment, as `sites.install` does."""
    origin = _origin(requirements, machine)
    exact = replace(requirements, version=origin.version)

    def fill(site: Path, again: str) -> Site:
        minor = _python(exact, machine, origin)
        log(
            f"Installing {exact.label} for {sites.place(machine.system, machine.arch)}, Python {minor}{again}"
        )
        return _fill(site, exact, machine, minor, origin, log)

    with _index_errors_as_unavailable():
        return sites.install(_folder(requirements, machine, origin), fill, check=check)


def _fill(
    site: Path, requirements: Requirements, machine: Machine, minor: str, origin: _Origin, log: Log
) -> Site:
    """Install the wheels into `site`, and describe it."""
    from onnx_matrix.packages.pypi import installer

    if isinstance(origin, builds.Choice):
        files = [builds.fetch(wheel, requirements, site.with_name("wheels")) for wheel in origin.wheels]
        order = installer.Order(requirements, machine, minor, wheels=files)
        facts = origin.facts
    else:
        order = installer.Order(requirements, machine, minor, origin.last_upload)
        facts = {}
    installer.install(order, site, log)
    return Site(requirements.label, machine.arch, minor, _packages_in(site), facts, system=machine.system)


def _packages_in(site: Path) -> tuple[str, ...]:
    packages = []
    for folder in site.glob("*.dist-info"):
        name, _, version = folder.name.removesuffix(".dist-info").partition("-")
        packages.append(f"{name.lower().replace('_', '-')}=={version}")
    return tuple(sorted(packages))
