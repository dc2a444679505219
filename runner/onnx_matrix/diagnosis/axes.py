"""Finds which platforms have a fault."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from onnx_matrix import runtimes
from onnx_matrix.cell import DEFAULT_ARM_CPU, OPEN_PREFIXES, Cell
from onnx_matrix.diagnosis.findings import Platforms, Sighting
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.host import SYSTEMS, host_arch, host_system

# Each takes other kernels than its architecture's usual CPU: no float16 arithmetic, and no AVX.
_OLDER_CPUS = {"arm64": "cortex-a72", "x86_64": "Nehalem"}
_WEB_DEVICES = ("wasm", "webgpu")
_FOR_ANY_DEVICE = ("opt", "threads", "disable", "mem_pattern", "arena", "execution_mode")


def compare_platforms(prober: Prober, cell: Cell, matrix_cells: Sequence[Cell]) -> Platforms:
    """Run the failing cell on the other platforms that are at hand, and sum up where it fails."""
    others, not_tried = other_platforms(prober, cell, matrix_cells)
    with_system = _needs_system([cell, *others])
    sightings = [
        Sighting(_platform_name(result.cell, with_system), prober.answer(result), result.status)
        for result in prober.results(others)
    ]
    bad = [_platform_name(cell, with_system)]
    good = []
    not_judged = []
    for sighting in sightings:
        if sighting.answer == "bad":
            bad.append(sighting.place)
        elif sighting.answer == "good":
            good.append(sighting.place)
        elif sighting.status == "unavailable":
            not_tried.append(f"{sighting.place} ({sighting.status})")
        else:
            not_judged.append(f"{sighting.place} ({sighting.status})")
    return Platforms(_summary(cell, bad, good, not_judged, not_tried), tuple(sightings), tuple(not_tried))


def other_platforms(prober: Prober, cell: Cell, matrix_cells: Sequence[Cell]) -> tuple[list[Cell], list[str]]:
    """Return the cell on each other platform that is in the matrix or at hand, and the names of the rest."""
    usual = _on_usual_platforms(cell)
    has_emulator = prober.seen[cell].outcome.emulated and cell.real_os == "linux"
    chosen = {}
    for other in (*usual, *_on_other_systems(cell)):
        # Another CPU model under the same emulator has nothing more to install.
        shares_emulator = has_emulator and other in usual and other.real_arch == cell.real_arch
        # WebAssembly comes in the package that WebGPU ran from.
        shares_package = cell.webgpu and other in usual
        is_at_hand = shares_emulator or shares_package or _is_on_own_system(other, cell)
        if is_at_hand or prober.checker.runner.is_prepared(other):
            chosen[_platform_name(other)] = other
    for listed in matrix_cells:
        if listed.runtime == cell.runtime:
            other = _on_platform(cell, listed.fixed_os, listed.arch, listed.cuda, listed.option("cpu"))
            other = replace(other, webgpu=listed.webgpu)
            chosen[_platform_name(other)] = other
    own = _platform_name(cell)
    chosen.pop(own, None)
    with_system = _needs_system([cell, *chosen.values()])
    rest = [other for other in usual if _platform_name(other) not in (*chosen, own)]
    return list(chosen.values()), [_platform_name(other, with_system) for other in rest]


def _is_on_own_system(other: Cell, cell: Cell) -> bool:
    """Whether `other` is this machine's own build of a release whose build for another system failed."""
    is_native = (other.real_os, other.real_arch) == (host_system(), host_arch()) and not other.option("cpu")
    return is_native and cell.real_os != host_system() and cell.build is None


def _on_usual_platforms(cell: Cell) -> list[Cell]:
    """Return the cell on each architecture's usual CPU and on an older one, all of them under Linux.

    A runtime for the web has its two devices in their place.
    """
    if "webgpu" in runtimes.RUNTIMES[cell.runtime].devices:
        return [replace(cell, webgpu=False), replace(cell, webgpu=True)]
    if "cpu" not in runtimes.RUNTIMES[cell.runtime].devices:
        return []
    # On a Linux host, a cell that names no system goes on naming none.
    linux = None if cell.os is None and host_system() == "linux" else "linux"
    cells = []
    for arch, older_cpu in _OLDER_CPUS.items():
        cells.append(_on_platform(cell, linux, arch, cuda=False, cpu=None))
        cells.append(_on_platform(cell, linux, arch, cuda=False, cpu=older_cpu))
    return cells


def _on_other_systems(cell: Cell) -> list[Cell]:
    """Return the cell on this machine's architecture under macOS and Windows, if it has a build for each."""
    devices = runtimes.RUNTIMES[cell.runtime].devices
    if "cpu" not in devices or "webgpu" in devices:
        return []
    return [_on_platform(cell, system, None, cuda=False, cpu=None) for system in SYSTEMS if system != "linux"]


def _on_platform(cell: Cell, system: str | None, arch: str | None, cuda: bool, cpu: str | None) -> Cell:
    # GPU options mean nothing on a CPU, and `via=` may not serve on another platform.
    options = cell.options
    if cuda != cell.cuda:
        options = tuple((key, value) for key, value in options if _holds_on_any_device(key))
    return replace(cell, os=system, arch=arch, cuda=cuda, options=options).with_options(cpu=cpu, via=None)


def _holds_on_any_device(key: str) -> bool:
    return key in _FOR_ANY_DEVICE or key.startswith(OPEN_PREFIXES)


def _needs_system(cells: Sequence[Cell]) -> bool:
    """Whether the names of these cells' platforms must have their systems."""
    return any(cell.real_os != "linux" for cell in cells)


def _platform_name(cell: Cell, with_system: bool = True) -> str:
    name = f"{cell.real_os}/{cell.real_arch}" if with_system else cell.real_arch
    if cell.cuda:
        name += "/cuda"
    if "webgpu" in runtimes.RUNTIMES[cell.runtime].devices:
        name += "/webgpu" if cell.webgpu else "/wasm"
    cpu = cell.option("cpu")
    is_usual_cpu = cpu is None or (cpu == DEFAULT_ARM_CPU and host_arch() != "arm64")
    if not is_usual_cpu:
        name += f"/cpu={cpu}"
    return name


def _summary(cell: Cell, bad: list[str], good: list[str], not_judged: list[str], not_tried: list[str]) -> str:
    sentences = []
    if all("/cuda" in name for name in bad) and any("/cuda" not in name for name in good):
        sentences.append("CUDA only.")
    elif _is_confined(bad, good, _WEB_DEVICES):
        sentences.append("WebGPU only." if cell.webgpu else "WebAssembly only.")
    elif _is_confined(bad, good, SYSTEMS) and _is_confined(bad, good, _OLDER_CPUS):
        sentences.append(f"{cell.real_os}/{cell.real_arch} only.")
    elif _is_confined(bad, good, SYSTEMS):
        sentences.append(f"{cell.real_os} only.")
    elif _is_confined(bad, good, _OLDER_CPUS):
        sentences.append(f"{cell.real_arch} only.")
    if len(bad) > 1 or not sentences:
        sentences.append(f"Fails on {', '.join(bad)}.")
    if good:
        sentences.append(f"Not affected: {', '.join(good)}.")
    if not_judged:
        sentences.append(f"Could not be judged: {', '.join(not_judged)}.")
    if not_tried:
        sentences.append(f"Not tried: {', '.join(not_tried)}.")
    return " ".join(sentences)


def _is_confined(bad: list[str], good: list[str], axis: Collection[str]) -> bool:
    """Whether the failing platforms share one word of the axis, and a passing one has another."""
    failing = _words(bad).intersection(axis)
    passing = _words(good).intersection(axis)
    return len(failing) == 1 and bool(passing - failing)


def _words(platform_names: list[str]) -> set[str]:
    return set("/".join(platform_names).split("/"))
