"""Windows builds on a Linux host, under Wine, which needs no root, no display and no container engine."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import host, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.log import Log
from onnx_matrix.packages import conda, seals
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms.base import Environment, Transport, unless_from_pypi
from onnx_matrix.platforms.process import ProcessTransport
from onnx_matrix.platforms.wine import installations, prefixes
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements, Target
from onnx_matrix.worker.wine import entry, server


def obstacle(requirements: Requirements, target: Target) -> Unavailable | None:
    if not host.IS_LINUX or {host_arch(), target.arch} != {"x86_64"}:
        return Unavailable(Reason.NO_SYSTEM, "Wine runs only x86_64 builds, and only on x86_64 Linux.")
    if target.cuda or requirements.gpu:
        return Unavailable(Reason.NEEDS_NATIVE, "Wine cannot drive a GPU.")
    if target.cpu:
        return Unavailable(Reason.NEEDS_EMULATION, f"Wine does not emulate cpu={target.cpu}.")
    if requirements.image or requirements.interpreter:
        return Unavailable(Reason.NEEDS_NATIVE, "Under Wine, a build must be a wheel or an index.")
    if not installations.obtainable():
        return Unavailable(Reason.NO_SYSTEM, f"There is no Wine here. {installations.INSTALL}")
    return unless_from_pypi(requirements)


def prepare(requirements: Requirements, target: Target, log: Log) -> Environment:
    # First, so that a release with no wheel is refused before Wine is fetched.
    site = wheels.install(requirements, wheels.Machine(target.arch, "windows"), log, check=False)
    python = _install_python(site.python, log, check=False)
    wine, prefix = _provide_wine(log)
    facts = host.cpu_facts() | {"emulator": f"Wine {wine.version}", "libraries": _libraries(python.parent)}
    settings = {
        "loader": wine.loader,
        "server": wine.server,
        "prefix": str(prefix),
        "variables": prefixes.variables(wine) | dict(target.variables),
        "can_fork": wine.can_fork,
        "key": storage.digest(str(python), site.path, site.packages, requirements.adapter)[:16],
    }
    launch = {"settings": json.dumps(settings)}
    return Environment(
        requirements,
        target,
        "wine",
        str(python),
        site.path,
        site.packages,
        facts | site.facts,
        launch,
        emulated=True,
    )


class _WineTransport(ProcessTransport):
    def kill(self) -> None:
        super().kill()
        server.end_programs(server.variables_for(str(self._scratch))["WINEPREFIX"])


def start(environment: Environment, program: Path, memory: int) -> Transport:
    supervisor = [sys.executable, *entry("supervisor", str(program)), environment.launch["settings"]]
    transport = _WineTransport(environment, program, supervisor)
    # Only now, so that the check and Wine's start take place side by side.
    settings = json.loads(environment.launch["settings"])
    if _is_intact(settings["loader"], Path(settings["prefix"])):
        return transport
    transport.close()
    _provide_wine(lambda line: None)
    return _WineTransport(environment, program, supervisor)


class WindowsPython(Record):
    command: list[str]
    """Python's own arguments follow it. Its standard streams must be pipes, a terminal or /dev/null."""
    env: dict[str, str]
    """All the variables to start it with."""


@contextlib.contextmanager
def windows_python(minor: str, log: Log) -> Iterator[WindowsPython]:
    """Give a Windows Python in a prefix of its own. No process of Wine's outlives the block."""
    python = _install_python(minor, log, check=True)
    wine, prefix = _provide_wine(log)
    if not _is_intact(wine.loader, prefix):
        wine, prefix = _provide_wine(log)
    with prefixes.private_copy(wine, prefix) as env:
        yield WindowsPython([wine.loader, str(python)], env)


def _provide_wine(log: Log) -> tuple[installations.Wine, Path]:
    """Return a Wine and its prefix. What `_is_intact` has found damaged is made again."""
    wine = installations.install(log)
    return wine, prefixes.provide(wine, log)


def _is_intact(loader: str, prefix: Path) -> bool:
    has_whole_prefix = seals.is_whole(prefix)
    return not installations.is_damaged(loader) and has_whole_prefix


def _install_python(minor: str, log: Log, check: bool) -> Path:
    return conda.install(f"python-{minor}", [f"python={minor}"], "win-64", log, check=check) / "python.exe"


def _libraries(prefix: Path) -> str:
    """Name Microsoft's C and C++ libraries, which can change a result."""
    listed = conda.packages(prefix) or []
    return " ".join(name for name in listed if name.startswith(("ucrt=", "vc14_runtime=")))
