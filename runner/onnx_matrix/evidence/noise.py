"""How far rounding alone moves a model's outputs."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.errors import ModelError, SystemRefused
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED, EvidenceRunner, note_path
from onnx_matrix.execution import Outcome, Request, integrity
from onnx_matrix.judging.comparison import LIMITS, CompareSettings, compare
from onnx_matrix.judging.judge import NOISE_FACTOR, settings_for
from onnx_matrix.judging.verdict import Noise
from onnx_matrix.platforms import variables
from onnx_matrix.tolerance import Rule, Tolerance

# A quantised model's noise comes from a rounding that flips or does not; fewer draws can miss it.
DRAWS = 4
# Part of the cache key: raise it when the way of measuring changes.
_METHOD = 4
Wanted = tuple[Case, Tolerance]


def measure(cases: Sequence[Wanted], evidence_runner: EvidenceRunner) -> list[Noise | None]:
    """None for a case that no unoptimised runtime can run. Measurements are cached."""
    found = _measure_on(evidence_runner.cell(UNOPTIMISED), cases, evidence_runner) if cases else []
    # An unstable kernel is noisy, and would excuse itself. The noise is the model's only if both show it.
    again = [n for n, noise in enumerate(found) if noise is None or _could_excuse(cases[n][0], noise)]
    others = (
        _measure_on(evidence_runner.cell(REFERENCE), [cases[n] for n in again], evidence_runner)
        if again
        else []
    )
    for number, other in zip(again, others, strict=True):
        first = found[number]
        found[number] = _lesser(cases[number][0], first, other) if first and other else first or other
    return found


def _steady(case: Case) -> dict[str, float]:
    """The limit of each output whose noise does not hang on one rounding that flips or does not."""
    ports = (port for port in case.model.outputs if not port.quantised and port.precision in LIMITS)
    return {port.name: LIMITS[port.precision] for port in ports}


def _could_excuse(case: Case, noise: Noise) -> bool:
    limits = _steady(case)
    return any(NOISE_FACTOR * sizes.get(name, 0) > limits[name] for sizes in noise for name in limits)


def _lesser(case: Case, first: Noise, other: Noise) -> Noise:
    steady = _steady(case)
    return tuple(
        {name: min(size, theirs.get(name, size)) if name in steady else size for name, size in ours.items()}
        for ours, theirs in zip(first, other, strict=True)
    )


def _measure_on(
    cell: Cell | None, cases: Sequence[Wanted], evidence_runner: EvidenceRunner
) -> list[Noise | None]:
    if cell is None:
        return [None] * len(cases)
    paths = [_path(case, tolerance, cell) for case, tolerance in cases]
    found = [storage.load_cached(path, Noise) if evidence_runner.trusts(path) else None for path in paths]
    missing = [number for number, noise in enumerate(found) if noise is None]
    run = evidence_runner.run_briefly if cell.runtime == "reference" else evidence_runner.run
    for number, plain in zip(missing, run([(cell, cases[n][0]) for n in missing]), strict=True):
        _stop_if_disturbed(plain)
        if plain.state == "ok":
            found[number] = _draw(*cases[number], cell, plain, evidence_runner)
        elif plain.state == "timeout" and cell.runtime != "reference":
            found[number] = ()
        if found[number] is not None:
            evidence_runner.note(paths[number], found[number])
    # An empty record stands for a measurement that took too long, which is not waited for on every run.
    return [noise or None for noise in found]


def _stop_if_disturbed(outcome: Outcome) -> None:
    """With its noise unmeasured, a model's mere rounding would be reported as a mismatch."""
    if outcome.reason == "model-changed":
        raise ModelError(outcome.detail)
    if outcome.reason in ("cache-damaged", "disk-full"):
        raise SystemRefused(outcome.detail)


def _masks(tolerance: Tolerance) -> Tolerance:
    outputs = {name: Rule(mask=rule.mask) for name, rule in tolerance.outputs.items() if rule.mask}
    return Tolerance(Rule(mask=tolerance.default.mask), outputs)


def _path(case: Case, tolerance: Tolerance, cell: Cell) -> Path:
    inputs = [data_set.inputs for data_set in case.data_sets]
    libraries = integrity.library_digests(case)
    shell = ascii(variables.from_shell())
    return note_path(_METHOD, str(cell), case.model.digest, inputs, libraries, _masks(tolerance), shell)


def _draw(
    case: Case, tolerance: Tolerance, cell: Cell, plain: Outcome, evidence_runner: EvidenceRunner
) -> Noise | None:
    from onnx_matrix.cases import models
    from onnx_matrix.evidence.perturbation import perturbed

    proto = models.parse(Path(case.model.path))
    integrity.require_unchanged(case.model)
    draws = [perturbed(case, proto, seed) for seed in range(DRAWS)]
    unmoved = (case.model, [data.inputs for data in case.data_sets])
    moved = [draw for draw in draws if (draw.model, [data.inputs for data in draw.data_sets]) != unmoved]
    outcomes = evidence_runner.runner.run_many(
        [Request(cell, draw, fresh=True, keep=False) for draw in moved]
    )
    integrity.require_unchanged(case.model)
    for draw in draws:
        if draw.model.path != case.model.path:
            shutil.rmtree(Path(draw.model.path).parent, ignore_errors=True)
    for outcome in outcomes:
        _stop_if_disturbed(outcome)
    ran = [outcome for outcome in outcomes if outcome.state == "ok"]
    if any(outcome.state == "unavailable" for outcome in outcomes):
        return None
    if outcomes and not ran:
        return ()
    settings = settings_for(replace(case, tolerance=None), _masks(tolerance), storage.cached_blobs())
    return _largest(ran, plain, replace(settings, looks=False))


def _largest(outcomes: list[Outcome], plain: Outcome, settings: CompareSettings) -> Noise:
    """A draw that changed a shape or made a NaN measures nothing, and so excuses nothing."""
    noise = tuple(dict.fromkeys(outputs, 0.0) for outputs in plain.outputs)
    for outcome in outcomes:
        found = compare(outcome.outputs, plain.outputs, settings)
        broken = {(d.data_set, d.output) for d in found.differences if d.kind != "values"}
        for number, errors in enumerate(found.errors):
            for name, error in errors.items():
                if (number, name) not in broken:
                    noise[number][name] = max(noise[number][name], error)
    # Which roundings flip is luck, so what one data set shows of a quantised output holds for all.
    for name in (name for name, port in settings.ports.items() if port.quantised and name in noise[0]):
        largest = max(sizes[name] for sizes in noise)
        for sizes in noise:
            sizes[name] = largest
    return noise
