"""What a worker can run, and which workers a cell should go to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from onnx_matrix import __version__, platforms
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import program
from onnx_matrix.host import host_arch
from onnx_matrix.platforms import gpu
from onnx_matrix.requirements import Requirements, Target


@dataclass(frozen=True)
class Capabilities:
    release: str
    """Of onnx-matrix. Both ends must have the same."""
    arch: str
    jobs: int
    cuda: bool = False
    docker: bool = False
    emulates: tuple[str, ...] = ()

    def __str__(self) -> str:
        emulated = [f"emulated {arch}" for arch in self.emulates]
        return ", ".join([f"native {self.arch}", *["CUDA"] * self.cuda, *["Docker"] * self.docker, *emulated])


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
    emulates = [
        arch for arch in ("arm64", "x86_64") if emulation and (docker or serves("qemu", Target(arch)))
    ]
    return Capabilities(own_release(), host_arch(), jobs, cuda, docker, tuple(emulates))


def _fitness(cell: Cell, worker: Capabilities) -> int:
    """2 for real hardware, 1 for emulation, 0 where the worker cannot run the cell."""
    via = cell.option("via")
    if (via == "docker" or (cell.build and cell.build.image)) and not worker.docker:
        return 0
    if worker.arch == cell.real_arch and not cell.option("cpu") and via != "qemu":
        return 2 if worker.cuda or not cell.cuda else 0
    return int(cell.real_arch in worker.emulates and via != "native" and not cell.cuda)


def fittest(cell: Cell, workers: Mapping[str, Capabilities]) -> set[str]:
    """The addresses to send the cell to. Raises `Unavailable` if there is none."""
    if cell.build and cell.build.python:
        raise Unavailable("no-worker", f"{cell.build.python} is on this machine; give the build as a wheel.")
    alike = {address: worker for address, worker in workers.items() if worker.release == own_release()}
    if not alike:
        others = "Every worker has another release of onnx-matrix." if workers else "No worker is connected."
        raise Unavailable("no-worker", f"{others} Start one with `onnx-matrix worker ADDRESS`.")
    ranks = {address: _fitness(cell, worker) for address, worker in alike.items()}
    if best := max(ranks.values()):
        return {address for address, rank in ranks.items() if rank == best}
    if cell.cuda and not any(worker.cuda for worker in workers.values()):
        raise Unavailable("no-gpu", "No worker has an NVIDIA GPU.")
    offered = "; ".join(sorted(set(map(str, alike.values()))))
    place = "/".join(replace(cell, arch=cell.real_arch).qualifiers())
    raise Unavailable("no-worker", f"No worker can run {place}. They offer: {offered}.")
