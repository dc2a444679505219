"""Finds which platforms have a fault."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import runtimes
from onnx_matrix.cell import DEFAULT_ARM_CPU, OPEN_PREFIXES, Cell
from onnx_matrix.diagnosis.findings import Platforms, Sighting
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.host import host_arch

# Each takes other kernels than its architecture's usual CPU: no float16 arithmetic, and no AVX.
_OLDER_CPUS = {"arm64": "cortex-a72", "x86_64": "Nehalem"}
_FOR_ANY_DEVICE = ("opt", "threads", "disable", "mem_pattern", "arena", "execution_mode")


def compare_platforms(prober: Prober, cell: Cell, matrix_cells: Sequence[Cell]) -> Platforms:
    """Run the failing cell on the other platforms that are at hand, and sum up where it fails."""
    others, not_tried = other_platforms(prober, cell, matrix_cells)
    sightings = [
        Sighting(_platform_name(result.cell), prober.answer(result), result.status)
        for result in prober.results(others)
    ]
    bad = [_platform_name(cell)]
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
    """Return the cell on each other platform that is in the matrix or prepared, and the names of the rest."""
    usual = _on_usual_platforms(cell)
    emulated = prober.seen[cell].outcome.emulated
    chosen = {}
    for other in usual:
        # Another CPU model under the same emulator has nothing more to install.
        if prober.checker.runner.is_prepared(other) or (emulated and other.real_arch == cell.real_arch):
            chosen[_platform_name(other)] = other
    for listed in matrix_cells:
        if listed.runtime == cell.runtime:
            other = _on_platform(cell, listed.arch, listed.cuda, listed.option("cpu"))
            chosen[_platform_name(other)] = other
    own = _platform_name(cell)
    chosen.pop(own, None)
    rest = [name for name in map(_platform_name, usual) if name not in chosen and name != own]
    return list(chosen.values()), rest


def _on_usual_platforms(cell: Cell) -> list[Cell]:
    """Return the cell on each architecture's usual CPU and on an older one, if its runtime runs on CPUs."""
    if "cpu" not in runtimes.RUNTIMES[cell.runtime].devices:
        return []
    cells = []
    for arch, older_cpu in _OLDER_CPUS.items():
        cells.append(_on_platform(cell, arch, cuda=False, cpu=None))
        cells.append(_on_platform(cell, arch, cuda=False, cpu=older_cpu))
    return cells


def _on_platform(cell: Cell, arch: str | None, cuda: bool, cpu: str | None) -> Cell:
    # GPU options mean nothing on a CPU, and `via=` may not serve on another platform.
    options = cell.options
    if cuda != cell.cuda:
        options = tuple((key, value) for key, value in options if _holds_on_any_device(key))
    return replace(cell, arch=arch, cuda=cuda, options=options).with_options(cpu=cpu, via=None)


def _holds_on_any_device(key: str) -> bool:
    return key in _FOR_ANY_DEVICE or key.startswith(OPEN_PREFIXES)


def _platform_name(cell: Cell) -> str:
    name = cell.real_arch
    if cell.cuda:
        name += "/cuda"
    cpu = cell.option("cpu")
    is_usual_cpu = cpu is None or (cpu == DEFAULT_ARM_CPU and host_arch() != "arm64")
    if not is_usual_cpu:
        name += f"/cpu={cpu}"
    return name


def _summary(cell: Cell, bad: list[str], good: list[str], not_judged: list[str], not_tried: list[str]) -> str:
    sentences = []
    if all("/cuda" in name for name in bad) and any("/cuda" not in name for name in good):
        sentences.append("CUDA only.")
    elif len(_architectures(bad)) == 1 and _architectures(good) - _architectures(bad):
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


def _architectures(platform_names: list[str]) -> set[str]:
    return {name.partition("/")[0] for name in platform_names}
