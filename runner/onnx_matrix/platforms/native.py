"""This machine's own CPU."""

from pathlib import Path

from onnx_matrix import processes
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.log import Log
from onnx_matrix.packages import pythons
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import gpu
from onnx_matrix.platforms.base import Environment, Transport
from onnx_matrix.platforms.process import ProcessTransport
from onnx_matrix.requirements import Requirements, Target


def obstacle(requirements: Requirements, target: Target) -> Unavailable | None:
    if target.arch != host_arch():
        return Unavailable("wrong-architecture", f"This machine is {host_arch()}, not {target.arch}.")
    if target.cpu:
        return Unavailable("needs-emulation", f"cpu={target.cpu} needs an emulator.")
    if requirements.image:
        return Unavailable("needs-engine", "A build that is an image needs a container engine.")
    return None


def provide(requirements: Requirements, target: Target, log: Log) -> Environment:
    facts = processes.cpu_facts() | (gpu.probe() if requirements.gpu or target.cuda else {})
    if requirements.interpreter:
        packages = wheels.installed_beside(requirements.interpreter)
        return Environment(
            requirements, target, "native", requirements.interpreter, None, packages, facts, cacheable=False
        )
    # Each worker checks these files as it starts, so a run from stored outcomes need not.
    site = wheels.provide(requirements, wheels.Machine(target.arch), log, check=False)
    python = pythons.provide(site.python, log, check=False)
    return Environment(
        requirements, target, "native", str(python), site.path, site.packages, facts | site.facts
    )


def start(environment: Environment, program: Path, memory: int) -> Transport:
    return ProcessTransport([environment.python], environment, program, {})
