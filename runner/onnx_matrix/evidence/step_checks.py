"""Checks the steps of a rollout one by one, on the cell's own state, so that no rounding adds up."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cases.rollouts import wholes
from onnx_matrix.evidence import goldens
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.judging.verdict import RegionCheck
from onnx_matrix.tolerance import Rule, Tolerance


def check(
    case: Case, tolerance: Tolerance, golden: Golden, outcome: Outcome, runner: EvidenceRunner
) -> RegionCheck | None:
    """Return the steps that miss the golden, if each is right given its own state. Otherwise None."""
    blobs = storage.cached_blobs()
    tolerance = _for_single_steps(case, tolerance)
    settings = replace(settings_for(case, tolerance, blobs, golden).for_outcome(outcome), looks=False)
    cleared: set[int] = set()
    for side in golden.sides:
        steps = sorted(
            {each.data_set for each in compare(outcome.outputs, side.outputs, settings).differences}
        )
        if not steps:
            continue
        for run in (outcome, *_recorded_runs(golden, side)):
            if not _agree(case, tolerance, golden, side, run, steps, runner):
                return None
        cleared.update(steps)
    return RegionCheck((), tuple(sorted(cleared)), unchanged=True, only_within_noise=True, of_steps=True)


def _recorded_runs(golden: Golden, side: Witness) -> list[Outcome]:
    """Return the side's run if it is a record, which its cell must repeat: it may have a fault only here."""
    if golden.origin != "recorded":
        return []
    return [Outcome("ok", side.outputs, ran=side.ran, generator=side.generator)]


def _for_single_steps(case: Case, tolerance: Tolerance) -> Tolerance:
    """Return the user's tolerance, without the metrics, and with no state ignored."""
    assert case.rollout
    rules = dict(tolerance.outputs)
    for name in case.model.output_names:
        rule = tolerance.rule(name)
        if rule.ignore and name in case.rollout.feed:
            # The golden's cell is given this state, so a fault in it would otherwise excuse the rest.
            rules[name] = Rule(mask=rule.mask)
        elif rule.metric:
            rules[name] = Rule(ignore=True)  # it has met its limit, or the verdict would not be in doubt
    return replace(tolerance, outputs=rules)


def _agree(
    case: Case,
    tolerance: Tolerance,
    golden: Golden,
    side: Witness,
    outcome: Outcome,
    steps: list[int],
    runner: EvidenceRunner,
) -> bool:
    """Whether the side's cell gives the outcome's outputs in these steps, when it is given the same state."""
    blobs = storage.cached_blobs()
    if wholes.byte_size([outcome.outputs[step] for step in steps]) > wholes.MAX_BYTES:
        return False
    runner.log(f"Checking {case.name} step by step on {side.cell}")
    alone = wholes.on_their_own(case, steps, outcome.outputs, blobs)
    source = goldens.with_model_file(alone, Path(golden.model)) if golden.model else alone
    (replayed,) = runner.run_briefly([(side.cell, source)])
    if replayed.state != "ok":
        return False
    got = [wholes.whole_values(outcome.outputs, step, blobs) for step in steps]
    settings = replace(settings_for(alone, tolerance, blobs, golden).for_outcome(outcome), looks=False)
    comparison = compare(got, replayed.outputs, replace(settings, generator="", golden_generator=""))
    return not comparison.differences and not comparison.left_to_chance
