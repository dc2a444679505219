"""This machine's own CPU."""

from pathlib import Path

from onnx_matrix import processes
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.log import Say
from onnx_matrix.packages import pythons
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import gpu
from onnx_matrix.platforms.base import Environment, Link
from onnx_matrix.platforms.process import ProcessLink
from onnx_matrix.requirements import Needs, Target


def obstacle(needs: Needs, target: Target) -> Unavailable | None:
    if target.arch != host_arch():
        return Unavailable("wrong-architecture", f"This machine is {host_arch()}, not {target.arch}.")
    if target.cpu:
        return Unavailable("needs-emulation", f"cpu={target.cpu} needs an emulator.")
    if needs.image:
        return Unavailable("needs-engine", "A build that is an image needs a container engine.")
    return None


def provide(needs: Needs, target: Target, say: Say) -> Environment:
    facts = processes.cpu_facts() | (gpu.probe() if needs.gpu or target.cuda else {})
    if needs.interpreter:
        packages = wheels.installed_beside(needs.interpreter)
        return Environment(needs, target, "native", needs.interpreter, None, packages, facts, cacheable=False)
    # Each worker checks these files as it starts, so a run from stored outcomes need not.
    site = wheels.provide(needs, wheels.Machine(target.arch), say, check=False)
    python = pythons.provide(site.python, say, check=False)
    return Environment(needs, target, "native", str(python), site.path, site.packages, facts | site.facts)


def start(environment: Environment, program: Path, memory: int) -> Link:
    return ProcessLink([environment.python], environment, program, {})
