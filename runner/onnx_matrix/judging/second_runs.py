"""The second run of a case that has one data set: what it is held to, and what it makes of the verdict."""

from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Outcome
from onnx_matrix.judging.comparison import RANDOM
from onnx_matrix.judging.verdict import FAILING, Golden, Verdict, Witness
from onnx_matrix.reasons import Reason
from onnx_matrix.values import Values


def is_distinct(case: Case, outcome: Outcome) -> bool:
    """Whether there is a second run that the verdict on the first does not stand for."""
    if outcome.second_run is None:
        return outcome.failed_in_second_run(case)
    return outcome.second_run != outcome.outputs[0] or bool(_random_outputs(case))


def first_alone(case: Case, outcome: Outcome) -> Outcome:
    """Return the outcome as it was after the session's first run."""
    if outcome.failed_in_second_run(case):
        return replace(outcome, state="ok", reason="", detail="", signal="")
    return replace(outcome, second_run=None, second_generator="")


def second_alone(case: Case, outcome: Outcome) -> Outcome:
    """Return the outcome with the second run in place of the first. One that has none stays as it is."""
    if outcome.failed_in_second_run(case):
        return replace(outcome, outputs=())
    if outcome.second_run is None:
        return outcome
    return replace(
        outcome,
        outputs=(outcome.second_run,),
        generator=outcome.second_generator,
        second_run=None,
        second_generator="",
    )


def last_runs(outcome: Outcome) -> tuple[Outcome, Outcome]:
    """Return the outcome without its further run, and with that in place of the run that it repeats."""
    further = outcome.further_run
    assert further is not None
    plain = replace(outcome, further_run=None)
    marked = replace(plain, ends_in_further_run=True)
    if outcome.second_run is None:
        return plain, replace(marked, outputs=(*outcome.outputs[:-1], further))
    return plain, replace(marked, second_run=further)


def run_name(outcome: Outcome) -> str:
    """Return what to call the run that is judged as the outcome's second."""
    return "later run" if outcome.ends_in_further_run else "second run"


def as_witness(cell: Cell | None, outcome: Outcome) -> Witness:
    """Return the outputs as a witness. It keeps the second run only where that has draws of its own."""
    witness = Witness(str(cell), outcome.outputs, cell, outcome.ran, outcome.generator)
    if not outcome.second_generator:
        return witness
    return replace(witness, second_run=outcome.second_run, second_generator=outcome.second_generator)


def golden_for(case: Case, golden: Golden) -> Golden:
    """Return the golden of the second run: that of the first, with the random outputs of its own second."""
    return replace(golden, witness=_drawn_again(case, golden.witness), rival=_drawn_again(case, golden.rival))


def _drawn_again(case: Case, side: Witness | None) -> Witness | None:
    if side is None:
        return None
    first = side.outputs[0]
    second = side.second_run
    if second is None:
        return replace(side, generator="")  # its draws are not known, so they are left to chance
    draws = {name: second[name] for name in _random_outputs(case) if name in second}
    return replace(side, outputs=(first | draws,), generator=side.second_generator)


def own_first_run(outcome: Outcome, golden: Golden) -> Golden:
    """Return the golden with the outcome's first run as its only side. It has no draws to share."""
    return replace(golden, witness=Witness("its first run", outcome.outputs, ran=outcome.ran), rival=None)


def combine(case: Case, outcome: Outcome, first: Verdict, second: Verdict) -> Verdict:
    """Return the verdict on both runs of an outcome, whose first run is not failing."""
    assert outcome.second_run is not None
    if second.status == "pass" or second.reason == Reason.NOTHING_COMPARED:
        is_left_to_chance = any(each.why == RANDOM for each in second.unchecked)
        is_steady = _without_draws(case, outcome.second_run) == _without_draws(case, outcome.outputs[0])
        identical = first.identical and is_steady and (second.identical or is_left_to_chance)
        return replace(first, identical=identical, largest=max(first.largest, second.largest))
    which = "a later run" if outcome.ends_in_further_run else "its second run"
    if first.status == "pass":
        how = "is wrong" if second.status in FAILING else "differs"
        opening = f"The session's first run was right, and {which}, on the same inputs, {how}."
    elif second.status in FAILING:
        opening = f"The session's first run was not shown to be wrong, and {which}, on the same inputs, is."
    else:
        return first
    return replace(second, detail=f"{opening} {second.detail}", in_second_run=True)


def _random_outputs(case: Case) -> list[str]:
    return [port.name for port in case.model.outputs if port.random]


def _without_draws(case: Case, outputs: Values) -> Values:
    random = _random_outputs(case)
    return {name: value for name, value in outputs.items() if name not in random}
