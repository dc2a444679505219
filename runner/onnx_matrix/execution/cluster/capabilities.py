"""What a worker can run, and which workers a cell should go to."""

from collections.abc import Mapping
from dataclasses import replace

from onnx_matrix import __version__, platforms
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import program
from onnx_matrix.host import host_arch, host_system
from onnx_matrix.platforms import gpu
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements, Target

# How well a worker suits a cell.
_UNFIT = 0
_EMULATES = 1
_REAL_HARDWARE = 2


class Capabilities(Record):
    release: str
    """Of onnx-matrix. Both ends must have the same."""
    arch: str
    jobs: int
    cuda: bool = False
    docker: bool = False
    emulates: tuple[str, ...] = ()
    """The architectures that it emulates for Linux."""
    system: str = "linux"
    wine: bool = False

    def has_system(self, system: str) -> bool:
        if system == self.system:
            return True
        return (system == "linux" and self.docker) or (system == "windows" and self.wine)

    def __str__(self) -> str:
        offers = [f"native {self.system}/{self.arch}"]
        if self.cuda:
            offers.append("CUDA")
        if self.docker:
            offers.append("Docker")
        if self.wine:
            offers.append("Wine")
        offers += [f"emulated {arch}" for arch in self.emulates]
        return ", ".join(offers)


def own_release() -> str:
    return f"{__version__}+{program.code_digest()}"


def of_this_machine(jobs: int, emulation: bool) -> Capabilities:
    requirements = Requirements("ort", "onnxruntime", None)

    def serves(via: str, target: Target) -> bool:
        return platforms.platform_named(via).obstacle(requirements, target) is None

    try:
        cuda = bool(gpu.probe())
    except Unavailable:
        cuda = False
    docker = serves("docker", Target(host_arch()))
    emulates = []
    if emulation:
        emulates = [arch for arch in ("arm64", "x86_64") if docker or serves("qemu", Target(arch))]
    wine = emulation and serves("wine", Target(host_arch()))
    return Capabilities(own_release(), host_arch(), jobs, cuda, docker, tuple(emulates), host_system(), wine)


def _fitness(cell: Cell, worker: Capabilities) -> int:
    via = cell.option("via")
    needs_docker = via == "docker" or (cell.build and cell.build.image)
    if needs_docker and not worker.docker:
        return _UNFIT
    if cell.cuda and not worker.cuda:
        return _UNFIT
    system = cell.real_os
    if not worker.has_system(system) or (via == "native" and system != worker.system):
        return _UNFIT
    has_the_cpu = worker.arch == cell.real_arch and not cell.option("cpu")
    if via == "wine" or (system == "windows" and worker.system != "windows"):
        return _EMULATES if worker.wine and has_the_cpu and not cell.cuda else _UNFIT
    if has_the_cpu and via != "qemu":
        return _REAL_HARDWARE
    if system != "linux" or (via == "qemu" and worker.system != "linux"):
        return _UNFIT
    if cell.real_arch in worker.emulates and via != "native" and not cell.cuda:
        return _EMULATES
    return _UNFIT


def fittest(cell: Cell, workers: Mapping[str, Capabilities]) -> set[str]:
    """Return the addresses to send the cell to. Raises `Unavailable` if there is none."""
    if cell.build and cell.build.python:
        raise Unavailable(
            Reason.NO_WORKER, f"{cell.build.python} is on this machine; give the build as a wheel."
        )
    same_release = {address: worker for address, worker in workers.items() if worker.release == own_release()}
    if not same_release:
        why = "Every worker has another release of onnx-matrix." if workers else "No worker is connected."
        raise Unavailable(Reason.NO_WORKER, f"{why} Start one with `onnx-matrix worker ADDRESS`.")
    ranks = {address: _fitness(cell, worker) for address, worker in same_release.items()}
    best = max(ranks.values())
    if best != _UNFIT:
        return {address for address, rank in ranks.items() if rank == best}
    if cell.cuda and not any(worker.cuda for worker in workers.values()):
        raise Unavailable(Reason.NO_GPU, "No worker has an NVIDIA GPU.")
    if not any(worker.has_system(cell.real_os) for worker in workers.values()):
        remedy = f"Start one on a {cell.real_os} host, or name the workers' system in the cell."
        raise Unavailable(Reason.NO_SYSTEM, f"No worker runs {cell.real_os}. {remedy}")
    offered = "; ".join(sorted({str(worker) for worker in same_release.values()}))
    place = "/".join(replace(cell, os=cell.real_os, arch=cell.real_arch).qualifiers())
    raise Unavailable(Reason.NO_WORKER, f"No worker can run {place}. They offer: {offered}.")
