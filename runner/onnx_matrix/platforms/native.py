"""This machine's own CPU."""

from pathlib import Path

from onnx_matrix import host, packages
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.log import Log
from onnx_matrix.platforms import gpu
from onnx_matrix.platforms.base import Environment, Transport
from onnx_matrix.platforms.process import ProcessTransport
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements, Target


def obstacle(requirements: Requirements, target: Target) -> Unavailable | None:
    if target.arch != host_arch():
        return Unavailable(Reason.WRONG_ARCHITECTURE, f"This machine is {host_arch()}, not {target.arch}.")
    if target.cpu:
        return Unavailable(Reason.NEEDS_EMULATION, f"cpu={target.cpu} needs an emulator.")
    if requirements.image:
        return Unavailable(Reason.NEEDS_ENGINE, "A build that is an image needs a container engine.")
    return None


def prepare(requirements: Requirements, target: Target, log: Log) -> Environment:
    facts = dict(host.cpu_facts())
    if requirements.gpu or target.cuda:
        facts |= gpu.probe()
    if requirements.browser:
        from onnx_matrix.platforms import browser

        browser.find()  # before anything is downloaded
    installed = packages.source_named(requirements.source).install(requirements, target, log)
    environment = Environment(
        requirements,
        target,
        "native",
        installed.interpreter,
        installed.site,
        installed.packages,
        facts | installed.facts,
        cacheable=not requirements.interpreter,
    )
    return browser.attach(environment) if requirements.browser else environment


def start(environment: Environment, program: Path, memory: int) -> Transport:
    return ProcessTransport(environment, program)
