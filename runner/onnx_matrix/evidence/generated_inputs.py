"""Settles generated inputs by trial runs, before a plan is recorded."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case, Generation
from onnx_matrix.evidence import recorded
from onnx_matrix.evidence.trials import Trials, empty_outputs
from onnx_matrix.execution import Outcome
from onnx_matrix.record import Record


class Draft(Record):
    """A case whose inputs were generated or are yet to be rolled out, with what is needed to settle them."""

    case: Case
    generation: Generation | None
    """What the user asked for, if anything."""
    trials: Trials


def settle(drafts: Sequence[Draft]) -> list[Case]:
    """Return each case with the inputs that it is to be checked on, and notes on how they were chosen."""
    outcomes = _first_outcomes(drafts)
    cases = []
    for number, draft in enumerate(drafts):
        case = _settle(draft, outcomes.get(number)) if draft.case.generated else draft.case
        if case.rollout:
            from onnx_matrix.evidence import rollouts  # it needs numpy

            case = rollouts.settle(case, draft.generation or Generation(), draft.trials)
        cases.append(case)
    return cases


def _first_outcomes(drafts: Sequence[Draft]) -> dict[int, Outcome]:
    """Run the cases that have open sizes or hidden parts, by their numbers. These runs serve goldens too."""
    jobs = {}
    for number, draft in enumerate(drafts):
        is_open = _has_open_sizes(draft.case) or draft.case.may_hide_parts
        if is_open and draft.case.generated and draft.trials.golden.kind != "recorded":
            jobs[number] = draft.trials.job(draft.case)
    if not jobs:
        return {}
    outcomes = drafts[0].trials.evidence_runner.run_once(list(jobs.values()))
    return dict(zip(jobs, outcomes, strict=True))


def _has_open_sizes(case: Case) -> bool:
    for port in case.model.inputs:
        is_fixed = port.shape is not None and all(isinstance(dim, int) for dim in port.shape)
        if not is_fixed and port.name in case.data_sets[0].inputs:
            return True
    return False


def _second_sample_is_refused(case: Case, draft: Draft, outcome: Outcome) -> bool:
    """Whether the golden runs the case's first sample and not its second. `outcome` is that of the draft."""
    if outcome.state != "error" or len(draft.case.data_sets) == 1:
        return False
    if case.data_sets != draft.case.data_sets:
        (outcome,) = draft.trials.evidence_runner.run_once([draft.trials.job(case)])
    if outcome.state != "error" or len(outcome.outputs) != 1:
        return False
    # If a new session runs it, the error is a fault of later runs, which leaving it out would hide.
    (alone,) = draft.trials.try_each(case, case.data_sets[1:2])
    return alone.state != "ok"


def _settle_first_sample(draft: Draft) -> Case:
    """Settle the draft without its second sample."""
    from onnx_matrix.cases.loader import with_data_sets

    case = with_data_sets(draft.case, draft.case.data_sets[:1], storage.cached_blobs())
    note = f"The second generated sample was left out, as {draft.trials.cell} refuses it."
    case = replace(case, notes=(*case.notes, note))
    (outcome,) = draft.trials.evidence_runner.run_once([draft.trials.job(case)])
    return _settle(replace(draft, case=case), outcome)


def _settle(draft: Draft, outcome: Outcome | None) -> Case:
    golden = draft.trials.golden
    if golden.kind == "recorded":
        return recorded.with_held_inputs(Path(golden.path), draft.case, draft.generation)
    case = draft.case
    generation = draft.generation or Generation()
    if outcome and _has_open_sizes(case) and (outcome.state == "error" or empty_outputs(outcome)):
        from onnx_matrix.evidence.input_sizes import Sizer

        case = Sizer(case, generation, draft.trials).fit_case(outcome)
    if outcome and not generation.is_count_given and _second_sample_is_refused(case, draft, outcome):
        return _settle_first_sample(draft)
    if case.may_hide_parts or golden.kind == "model":
        from onnx_matrix.evidence import reach

        case = reach.extend(case, generation, draft.trials)
    return case
