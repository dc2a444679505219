"""Which platforms have a fault."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import runtimes
from onnx_matrix.cell import DEFAULT_ARM_CPU, VARIABLE_PREFIX, Cell
from onnx_matrix.diagnosis.findings import Platforms, Sighting
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.host import host_arch

# Each takes other kernels than its architecture's usual CPU: no float16 arithmetic, and no AVX.
_OLDER_CPUS = {"arm64": "cortex-a72", "x86_64": "Nehalem"}


def _place(cell: Cell) -> str:
    cpu = cell.option("cpu")
    usual = cpu is None or (cpu == DEFAULT_ARM_CPU and host_arch() != "arm64")
    return "/".join([cell.real_arch, *["cuda"] * cell.cuda, *[f"cpu={cpu}"] * (not usual)])


def _holds_on_any_device(key: str) -> bool:
    return key in ("opt", "threads", "disable") or key.startswith(VARIABLE_PREFIX)


def _moved(cell: Cell, arch: str | None, cuda: bool, cpu: str | None) -> Cell:
    """GPU options mean nothing on a CPU, and `via=` may not serve other_platforms."""
    kept = cell.options
    if cuda != cell.cuda:
        kept = tuple(option for option in kept if _holds_on_any_device(option[0]))
    return replace(cell, arch=arch, cuda=cuda, options=kept).with_options(cpu=cpu, via=None)


def other_platforms(prober: Prober, cell: Cell, matrix: Sequence[Cell]) -> tuple[list[Cell], list[str]]:
    """The cell on the other platforms that are in the matrix or prepared; and the names of the rest."""
    listed = [_moved(cell, o.arch, o.cuda, o.option("cpu")) for o in matrix if o.runtime == cell.runtime]
    usual = [_moved(cell, arch, False, cpu) for arch, older in _OLDER_CPUS.items() for cpu in (None, older)]
    if "cpu" not in runtimes.RUNTIMES[cell.runtime].devices:
        usual = []
    emulated = prober.seen[cell].outcome.emulated
    ready = [
        other
        for other in usual
        # Another CPU model under the same emulator has nothing more to install.
        if prober.checker.runner.is_prepared(other) or (emulated and other.real_arch == cell.real_arch)
    ]
    chosen = {_place(other): other for other in (*ready, *listed) if _place(other) != _place(cell)}
    left = [place for place in map(_place, usual) if place not in chosen and place != _place(cell)]
    return list(chosen.values()), left


def compare_platforms(prober: Prober, cell: Cell, matrix: Sequence[Cell]) -> Platforms:
    others, left = other_platforms(prober, cell, matrix)
    sightings = [Sighting(_place(r.cell), prober.answer(r), r.status) for r in prober.results(others)]
    bad = [_place(cell), *(sighting.place for sighting in sightings if sighting.answer == "bad")]
    good = [sighting.place for sighting in sightings if sighting.answer == "good"]
    left += [f"{s.place} ({s.status})" for s in sightings if s.answer == "skipped"]
    bad_architectures, good_architectures = (
        {place.partition("/")[0] for place in side} for side in (bad, good)
    )
    sentences = []
    if good and all("/cuda" in place for place in bad) and not all("/cuda" in place for place in good):
        sentences.append("CUDA only.")
    elif len(bad_architectures) == 1 and good_architectures - bad_architectures:
        sentences.append(f"{cell.real_arch} only.")
    sentences += [f"Fails on {', '.join(bad)}."] if len(bad) > 1 or not sentences else []
    sentences += [f"Not affected: {', '.join(good)}."] if good else []
    sentences += [f"Not tried: {', '.join(left)}."] if left else []
    return Platforms(" ".join(sentences), tuple(sightings), tuple(left))
