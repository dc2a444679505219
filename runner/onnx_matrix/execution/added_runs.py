"""The runs that a session makes beyond one of each data set: a second run, and further ones on threads."""

from dataclasses import replace

from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.reasons import Reason
from onnx_matrix.runtimes import threads
from onnx_matrix.values import Values

# A race of two milliseconds shows in about half of all pairs of runs, and nearly always in this time.
_FURTHER_SECONDS = 0.2


def inputs_of(request: Request) -> list[Values]:
    """Return the inputs of each run that the job must make."""
    runs = request.case.all_inputs
    if request.has_second_run:
        runs.append(runs[0])
    return runs


def further_seconds(request: Request) -> float:
    """Return for how long the job may repeat its last run, to give a race its chance."""
    if not request.twice or not threads.may_race(request.cell):
        return 0.0
    case = request.case
    draws = case.model.random_nodes or any(port.random for port in case.model.outputs)
    return 0.0 if draws or case.has_steps else _FURTHER_SECONDS


def set_apart(request: Request, outcome: Outcome) -> Outcome:
    """Return a worker's outcome with the added runs moved from `outputs` to their own fields."""
    count = len(request.case.data_sets)
    added = list(outcome.outputs[count:])
    if request.twice and added:
        second_run = added.pop(0) if request.has_second_run else None
        further_run = added[0] if added else None
        outcome = replace(
            outcome, outputs=outcome.outputs[:count], second_run=second_run, further_run=further_run
        )
    if outcome.state == "unsupported" and count and len(outcome.outputs) == count:
        # The session has just run these very inputs, so it lacks nothing that they need.
        return replace(outcome, state="error", reason=Reason.RUNTIME_ERROR)
    return outcome
