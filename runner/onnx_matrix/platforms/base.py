"""What execution asks of a platform."""

import json
import os
from pathlib import Path
from typing import IO, Protocol

from msgspec import field

from onnx_matrix import packages
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements, Target

# Threads that numpy starts on import do not survive a fork, and slow the start.
QUIET_LIBRARIES = {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Environment(Record):
    """What a platform has made ready for some requirements on some target."""

    requirements: Requirements
    target: Target
    via: str
    interpreter: str
    """What runs the worker, by the path that the platform starts it with."""
    site: str | None
    """The folder of installed packages; None where the interpreter brings its own."""
    packages: tuple[str, ...]
    facts: dict[str, str]
    """All else that can change an outcome: CPU, emulator, image, GPU, driver. Recorded with results."""
    launch: dict[str, str] = field(default_factory=dict)
    """The platform's own notes for `start`. They cannot change an outcome."""
    emulated: bool = False
    cacheable: bool = True


class ExitStatus(Record):
    """How a worker's process or container ended."""

    code: int | None
    log_tail: str
    out_of_memory: bool = False


class Transport(Protocol):
    """A started worker."""

    @property
    def reader(self) -> IO[bytes]: ...

    @property
    def writer(self) -> IO[bytes]: ...

    @property
    def shares_files(self) -> bool:
        """Whether the worker sees the host's files at the host's paths; otherwise they are sent to it."""

    def kill(self) -> None:
        """End the worker and all that it started, which ends `reader`. Safe from any thread, and twice."""

    def close(self) -> ExitStatus:
        """Kill it if it still runs, and release everything that it held."""


class Platform(Protocol):
    """Met by the modules listed in `PLATFORMS`."""

    def obstacle(self, requirements: Requirements, target: Target) -> Unavailable | None:
        """Why this platform cannot serve, found quickly and without downloading anything."""

    def prepare(self, requirements: Requirements, target: Target, log: Log) -> Environment:
        """Make the environment ready, or raise `Unavailable`. Quick when it is ready already."""

    def start(self, environment: Environment, program: Path, memory: int) -> Transport:
        """Start the worker whose code is in the folder `program`; its jobs may use `memory` bytes.

        The platform wraps `worker_command` in whatever takes it to the target.
        """


def worker_command(environment: Environment, program: str, site: str | None, scratch: str) -> list[str]:
    """Return the command that starts a worker, given paths as the worker sees them."""
    source = packages.source_named(environment.requirements.source)
    must_fork = environment.emulated and environment.via != "wine"  # under QEMU, Python cannot start another
    config = {
        "adapter": environment.requirements.adapter,
        "site": site,
        "scratch": scratch,
        "emulated": environment.emulated,
        "fork": must_fork or os.environ.get("ONNX_MATRIX_FORK") != "off",
    }
    return [*source.worker_command(environment.interpreter, program, site), json.dumps(config)]


def unless_from_pypi(requirements: Requirements) -> Unavailable | None:
    """Return the obstacle for a platform that brings its own Python, and so runs nothing but wheels."""
    if requirements.source == "pypi":
        return None
    return Unavailable(Reason.NEEDS_NATIVE, f"{requirements.package} runs only on this machine's own CPU.")
