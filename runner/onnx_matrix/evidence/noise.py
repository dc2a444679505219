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
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.judge import NOISE_FACTOR
from onnx_matrix.judging.settings import LIMITS, CompareSettings, settings_for
from onnx_matrix.judging.verdict import Noise
from onnx_matrix.platforms import variables
from onnx_matrix.reasons import Reason
from onnx_matrix.tolerance import Tolerance

# A quantised model's noise comes from a rounding that flips or does not; fewer draws can miss it.
DRAWS = 4
# Part of the cache key: raise it when the way of measuring changes.
_METHOD = 8
# Stored for a measurement that took too long or failed, so that it is not waited for on every run.
_UNMEASURABLE: Noise = ()

# Of the tolerance, only the masks bear on the noise.
CaseWithTolerance = tuple[Case, Tolerance]


def measure(cases: Sequence[CaseWithTolerance], evidence_runner: EvidenceRunner) -> list[Noise | None]:
    """Return each case's noise, or None where no unoptimised runtime can run it. Measurements are cached."""
    noises = _measure_on(UNOPTIMISED, cases, evidence_runner)
    # An unstable kernel is noisy, and would excuse itself. The noise is the model's only if both show it.
    doubtful = {}
    for number, (case, tolerance) in enumerate(cases):
        noise = noises[number]
        if noise is None or _could_excuse(case, noise):
            doubtful[number] = (case, tolerance)
    second_opinions = _measure_on(REFERENCE, list(doubtful.values()), evidence_runner)
    for number, second in zip(doubtful, second_opinions, strict=True):
        case, _ = cases[number]
        noises[number] = _lesser(case, noises[number], second)
    return noises


def _steady_limits(case: Case) -> dict[str, float]:
    """Return the limit of each output whose noise does not hang on one rounding that flips or does not.

    Random outputs are left out too: the reference would measure their noise on other draws.
    """
    ports = (port for port in case.model.outputs if not port.quantised and not port.random)
    return {port.name: LIMITS[port.precision] for port in ports if port.precision in LIMITS}


def _could_excuse(case: Case, noise: Noise) -> bool:
    """Whether the noise is large enough to excuse a difference that the default rule refuses."""
    for name, limit in _steady_limits(case).items():
        if any(NOISE_FACTOR * errors.get(name, 0) > limit for errors in noise):
            return True
    return False


def _lesser(case: Case, first: Noise | None, second: Noise | None) -> Noise | None:
    """Return the smaller of two measurements for each steady output, and the first for any other."""
    if first is None:
        return second
    if second is None:
        return first
    steady = _steady_limits(case)
    lesser = tuple(dict(errors) for errors in first)
    for errors, second_errors in zip(lesser, second, strict=True):
        for name in errors.keys() & second_errors.keys() & steady.keys():
            errors[name] = min(errors[name], second_errors[name])
    return lesser


def _measure_on(
    cell_string: str, cases: Sequence[CaseWithTolerance], evidence_runner: EvidenceRunner
) -> list[Noise | None]:
    """Return each case's noise on one cell, from the cache where it is there."""
    if not cases:
        return []
    cell = evidence_runner.cell(cell_string)
    if cell is None:
        return [None] * len(cases)
    paths = [_cache_path(case, tolerance, cell) for case, tolerance in cases]
    noises = [storage.load_cached(path, Noise) if evidence_runner.has_note(path) else None for path in paths]
    missing = {number: case for number, (case, _) in enumerate(cases) if noises[number] is None}
    run = evidence_runner.run_briefly if cell.runtime == "reference" else evidence_runner.run
    outcomes = run([(cell, case) for case in missing.values()])
    for number, unperturbed in zip(missing, outcomes, strict=True):
        _stop_if_disturbed(unperturbed)
        if unperturbed.state == "ok":
            noises[number] = _measure_case(*cases[number], cell, unperturbed, evidence_runner)
        elif unperturbed.state == "timeout" and cell.runtime != "reference":
            noises[number] = _UNMEASURABLE
        if noises[number] is not None:
            evidence_runner.write_note(paths[number], noises[number])
    return [None if noise == _UNMEASURABLE else noise for noise in noises]


def _stop_if_disturbed(outcome: Outcome) -> None:
    """Raise if the machine spoiled the run. With no noise measured, mere rounding would be a mismatch."""
    if outcome.reason == Reason.MODEL_CHANGED:
        raise ModelError(outcome.detail)
    if outcome.reason in (Reason.CACHE_DAMAGED, Reason.DISK_FULL):
        raise SystemRefused(outcome.detail)


def _cache_path(case: Case, tolerance: Tolerance, cell: Cell) -> Path:
    libraries = integrity.library_digests(case)
    shell = ascii(variables.from_shell())
    masks = tolerance.masks_only()
    return note_path(_METHOD, str(cell), case.model.digest, case.all_inputs, libraries, masks, shell)


def _measure_case(
    case: Case, tolerance: Tolerance, cell: Cell, unperturbed: Outcome, evidence_runner: EvidenceRunner
) -> Noise | None:
    """Return how far perturbed copies move the outputs, or None if the cell could not be had."""
    outcomes = _run_draws(case, cell, evidence_runner)
    for outcome in outcomes:
        _stop_if_disturbed(outcome)
    if any(outcome.state == "unavailable" for outcome in outcomes):
        return None
    succeeded = [outcome for outcome in outcomes if outcome.state == "ok"]
    if outcomes and not succeeded:
        return _UNMEASURABLE
    settings = settings_for(replace(case, tolerance=None), tolerance.masks_only(), storage.cached_blobs())
    noise = _largest_errors(succeeded, unperturbed, replace(settings, looks=False))
    if case.has_steps:
        from onnx_matrix.judging import rollouts

        return rollouts.accumulated(case, noise)
    return noise


def _run_draws(case: Case, cell: Cell, evidence_runner: EvidenceRunner) -> list[Outcome]:
    """Run perturbed copies of the case, except for those in which nothing moved."""
    from onnx_matrix.cases import models
    from onnx_matrix.evidence.perturbation import perturb

    proto = models.parse(Path(case.model.path))
    integrity.require_unchanged(case.model)
    draws = [perturb(case, proto, seed) for seed in range(DRAWS)]
    moved = [draw for draw in draws if draw.model != case.model or draw.all_inputs != case.all_inputs]
    requests = [Request(cell, draw, fresh=True, store=False) for draw in moved]
    outcomes = evidence_runner.runner.run_many(requests)
    integrity.require_unchanged(case.model)
    for draw in draws:
        if draw.model.path != case.model.path:
            shutil.rmtree(Path(draw.model.path).parent, ignore_errors=True)
    return outcomes


def _largest_errors(draws: list[Outcome], unperturbed: Outcome, settings: CompareSettings) -> Noise:
    """Return each output's largest error in any draw, for each data set."""
    noise = tuple(dict.fromkeys(outputs, 0.0) for outputs in unperturbed.outputs)
    for draw in draws:
        as_drawn = replace(settings, generator=draw.generator, golden_generator=unperturbed.generator)
        comparison = compare(draw.outputs, unperturbed.outputs, as_drawn)
        # A draw that changed a shape or made a NaN measures nothing, and so excuses nothing.
        broken = {
            (each.data_set, each.output) for each in comparison.differences if each.kind != Reason.VALUES
        }
        for data_set, errors in enumerate(comparison.errors):
            for name, error in errors.items():
                if (data_set, name) not in broken:
                    noise[data_set][name] = max(noise[data_set][name], error)
    # Which roundings flip is luck, so what one data set shows of a quantised output holds for all.
    for name, port in settings.ports.items():
        if port.quantised and name in noise[0]:
            largest = max(errors[name] for errors in noise)
            for errors in noise:
                errors[name] = largest
    return noise
