"""What judging does differently for the steps of a rollout."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import blanks
from onnx_matrix.judging.settings import CompareSettings
from onnx_matrix.judging.verdict import Golden, Noise, Unchecked, Verdict
from onnx_matrix.reasons import Reason
from onnx_matrix.values import Value, Values, blob_names


def comparable(
    got: Sequence[Values], want: Sequence[Values], step: int, name: str, settings: CompareSettings
) -> tuple[Value, Value, CompareSettings]:
    """Return one output of both sides as plain tensors, with the settings whose store holds them.

    Where both only added entries, those are all that earlier steps have not compared.
    """
    got_value = got[step][name]
    want_value = want[step][name]
    if got_value.kind != want_value.kind or got_value.whole_shape != want_value.whole_shape:
        return _whole_in_name(got_value), _whole_in_name(want_value), settings
    if got_value.shape == want_value.shape:
        return replace(got_value, items=()), replace(want_value, items=()), settings
    from onnx_matrix import arrays
    from onnx_matrix.cases.rollouts.wholes import load_whole

    # The tensors may lie in a results folder, which judging never writes to.
    cache = storage.cached_blobs()
    if settings.tolerance.rule(name).mask:
        for blob in blob_names(settings.inputs[step]):
            cache.put_chunks(storage.read_chunks(settings.blobs.checked_path(blob)))
    got_value = arrays.store(load_whole(got, step, name, settings.blobs), cache)
    want_value = arrays.store(load_whole(want, step, name, settings.blobs), cache)
    return got_value, want_value, replace(settings, blobs=cache)


def _whole_in_name(value: Value) -> Value:
    """Return a value that describes the whole tensor, and whose elements cannot be read."""
    return Value("tensor", value.dtype, value.whole_shape) if value.is_addition else value


def accumulated(case: Case, noise: Noise) -> Noise:
    """Return for each step the largest noise up to it: a few draws can all be small in one step by luck."""
    steps: list[dict[str, float]] = []
    for data_set, errors in zip(case.data_sets, noise, strict=True):
        earlier = steps[-1] if data_set.is_later_step else {}
        steps.append({name: max(error, earlier.get(name, 0.0)) for name, error in errors.items()})
    return tuple(steps)


def up_to_failure(golden: Golden, outcome: Outcome) -> tuple[Golden, Outcome]:
    """Return the golden and the outcome as they were before the step in which the cell failed."""
    count = len(outcome.outputs)
    sides = [replace(side, outputs=side.outputs[:count]) for side in golden.sides]
    shorter = replace(golden, witness=sides[0], rival=sides[1] if golden.rival else None)
    return shorter, replace(outcome, state="ok", reason="", detail="", signal="")


def with_earlier_steps(failure: Verdict, earlier: Verdict) -> Verdict:
    """Return the verdict on a rollout that ended early, given that on the steps which it finished."""
    if earlier.status != "mismatch":
        return failure
    detail = f"{earlier.detail} The rollout then ended ({failure.status}). {failure.detail}"
    # A wrong state is reason enough for the next step to refuse it, but never to die or to hang.
    if failure.status == "error":
        return replace(earlier, detail=detail)
    return replace(failure, detail=detail, differences=earlier.differences)


def with_unchecked(known: Sequence[Unchecked], outputs: Sequence[str], why: str) -> tuple[Unchecked, ...]:
    """Return the `known` unchecked outputs, and the other `outputs` with this reason."""
    named = {each.output for each in known}
    return (*known, *(Unchecked(name, why) for name in outputs if name not in named))


def unless_blank(verdict: Verdict, case: Case, golden: Golden, settings: CompareSettings) -> Verdict:
    """Return a pass only if the golden has a finite value to compare in every step."""
    assert golden.witness
    for data_set, outputs in zip(case.data_sets, golden.witness.outputs, strict=False):
        names = [name for name in outputs if not settings.tolerance.rule(name).ignore]
        tensors = [tensor for name in names for tensor in outputs[name].tensors()]
        if all(not each.count or blanks.has_no_finite_value(each, settings.blobs) for each in tensors):
            detail = (
                f"In {data_set.name} the golden has no finite value to compare. The steps before it pass. "
                "Take fewer steps, or give real inputs with --inputs."
            )
            why = blanks.NOT_FINITE if case.generated else f"no finite value in {data_set.name}"
            unchecked = with_unchecked(verdict.unchecked, names, why)
            return Verdict("inconclusive", Reason.NOTHING_COMPARED, detail, unchecked=unchecked)
    return verdict
