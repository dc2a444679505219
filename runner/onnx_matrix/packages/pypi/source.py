"""PyPI, or the user's own indexes, as a package source: wheels, and a worker in Python."""

import contextlib
from collections.abc import Mapping, Sequence

from onnx_matrix import processes, versions
from onnx_matrix.errors import NotOnIndex, Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import pypi
from onnx_matrix.packages.base import Installation, Replay
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements, Target

_LIST_PACKAGES = """\
import importlib.metadata as m
for d in m.distributions(): print(d.metadata['Name'], d.version, sep='==')
"""


def releases(packages: Sequence[str], *, refresh: bool = False) -> Sequence[pypi.Release]:
    *former, current = packages
    if not former:
        return pypi.releases(current, refresh=refresh)
    listed: list[pypi.Release] = []
    for package in former:
        with contextlib.suppress(NotOnIndex):  # a mirror need not carry a runtime's former distributions
            listed += pypi.releases(package, refresh=refresh)
    listed += pypi.releases(current, refresh=refresh)
    by_version = {release.version: release for release in listed}
    return [by_version[version] for version in sorted(by_version, key=versions.key)]


def install(requirements: Requirements, target: Target, log: Log) -> Installation:
    from onnx_matrix.packages import pythons
    from onnx_matrix.packages.pypi import wheels

    if requirements.interpreter:
        return Installation(requirements.interpreter, None, _packages_of(requirements.interpreter), {})
    site = wheels.install(requirements, wheels.Machine(target.arch, target.system), log, check=False)
    python = pythons.install(site.python, log, check=False)
    return Installation(str(python), site.path, site.packages, site.facts)


def _packages_of(interpreter: str) -> tuple[str, ...]:
    """List the packages of the user's own interpreter, for the record."""
    code, output = processes.call([interpreter, "-c", _LIST_PACKAGES], timeout=60)
    if code:
        raise Unavailable(Reason.NO_PYTHON, f"{interpreter} does not run as Python 3.8 or later.", output)
    return tuple(sorted({line for line in output.lower().split() if "==" in line}))


def worker_command(interpreter: str, program: str, site: str | None) -> list[str]:
    if not site:
        return [interpreter, program]
    # -I also makes Python write bytecode where PYTHONDONTWRITEBYTECODE is set.
    return [interpreter, "-I", "-S", program]


def install_line(package: str, version: str) -> str:
    return f"pip install {package}=={version}"


def replay(
    requirements: Requirements, target: Target, packages: Sequence[str], ran: Mapping[str, str]
) -> Replay:
    lines = [f"# Python {ran.get('python', '3')} on {target.system}/{target.arch}"]
    if requirements.wheel or requirements.index or requirements.interpreter or requirements.image:
        lines.append(f"# {requirements.package} is a build, not a release: install that build instead.")
    lines += packages
    minor = ".".join(ran.get("python", "3.11").split(".")[:2])
    return Replay(
        file_name="requirements.txt",
        file_text="".join(f"{line}\n" for line in lines),
        # The list is complete, and some dependencies are left out on purpose, such as telemetry.
        install="pip install --no-deps -r requirements.txt",
        interpreter="python",
        image=f"python:{minor}-slim-bookworm",
    )
