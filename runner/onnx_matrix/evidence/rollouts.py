"""Settles the steps of a rollout before a plan is recorded: how it starts, and which tokens it gets."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, Generation
from onnx_matrix.cases.rollouts import feeds, starts
from onnx_matrix.cases.rollouts.roles import Roles, roles_of
from onnx_matrix.cases.rollouts.steps import unroll
from onnx_matrix.evidence import recorded
from onnx_matrix.evidence.runner import REFERENCE
from onnx_matrix.evidence.trials import Trials
from onnx_matrix.execution import Outcome
from onnx_matrix.values import Value


def settle(case: Case, generation: Generation, trials: Trials) -> Case:
    """Return the case with its steps as its data sets, in which only the state is left to each cell."""
    assert case.rollout
    if case.has_steps:  # a recorded golden held them
        return case
    blobs = storage.cached_blobs()
    roles = roles_of(case.model, case.rollout)
    unrolled = unroll(case, generation, blobs)
    if unrolled.has_expected and not trials.golden.insist:
        return unrolled
    if trials.golden.kind == "recorded":
        return recorded.with_held_tokens(Path(trials.golden.path), unrolled)
    if case.generated and roles.logits and not _sets_the_past(generation, case, roles):
        from_empty = unroll(_with_empty_caches(case, roles), generation, blobs)
        outcome = _try(from_empty, trials, roles)
        if outcome.state == "ok" or len(outcome.outputs) > 1:
            return _with_tokens(from_empty, outcome, roles)
    outcome = _try(unrolled, trials, roles)
    _require_fitting_state(unrolled, outcome)
    return _with_tokens(unrolled, outcome, roles)


def _sets_the_past(generation: Generation, case: Case, roles: Roles) -> bool:
    """Whether the user said anything of the cache's length or values."""
    if not generation.inputs.keys().isdisjoint([*roles.caches, *roles.advancing]):
        return True
    for port in case.model.inputs:
        axis = starts.length_axis(port)
        if port.name in roles.caches and port.shape and axis and port.shape[axis] in generation.dims:
            return True
    return False


def _with_empty_caches(case: Case, roles: Roles) -> Case:
    """Return the case with each sample as a generation starts, less those that then are alike."""
    samples: dict[tuple[Value, ...], DataSet] = {}
    for sample in case.data_sets:
        inputs = starts.with_empty_cache(sample.inputs, case.model, roles, storage.cached_blobs())
        samples.setdefault(tuple(inputs.values()), replace(sample, inputs=inputs))
    return replace(case, data_sets=tuple(samples.values()))


def _try(case: Case, trials: Trials, roles: Roles) -> Outcome:
    """Run the steps where the golden will be made. The reference chooses the tokens if that cannot."""
    runner = trials.evidence_runner
    cell, golden_case = trials.job(case)
    if roles.logits:
        runner.log(f"Choosing the tokens for {case.name} on {cell}")
    (outcome,) = runner.run_once([(cell, golden_case)])
    if roles.logits and outcome.state == "unsupported" and not trials.golden.cell:
        (outcome,) = runner.run_briefly([(runner.cell(REFERENCE), golden_case)])
    return outcome


def _require_fitting_state(case: Case, outcome: Outcome) -> None:
    """Refuse the feed if the step that failed was given a state which the model says it does not take."""
    step = len(outcome.outputs)
    if outcome.state != "error" or not 0 < step < len(case.data_sets):
        return
    for port in case.model.inputs:
        link = case.data_sets[step].inputs.get(port.name)
        if link is None or link.kind != "carried":
            continue
        state = outcome.outputs[-1].get(link.source)
        if state and state.kind == "tensor" and not feeds.shapes_may_agree(state.whole_shape, port):
            described = replace(state, shape=state.whole_shape).describe()
            where = case.data_sets[step - 1].name
            raise feeds.misfit(case.name, link.source, f"{described} after {where}", port)


def _with_tokens(case: Case, outcome: Outcome, roles: Roles) -> Case:
    """Return the case with the tokens of the steps that the trial finished. Later steps repeat the last."""
    if not roles.logits:
        return case
    blobs = storage.cached_blobs()
    data_sets = list(case.data_sets)
    guessed = []
    for step, data_set in enumerate(case.data_sets):
        wanted = data_set.inputs[roles.tokens]
        if wanted.kind != "chosen":
            continue
        if step < len(outcome.outputs):
            tokens = _likeliest(outcome.outputs[step - 1][roles.logits], wanted)
        else:
            tokens = _last_of(data_sets[step - 1].inputs[roles.tokens], wanted)
            guessed.append(data_set.name)
        token_value = arrays.store(tokens.astype(wanted.dtype).reshape(wanted.shape), blobs)
        data_sets[step] = replace(data_set, inputs=data_set.inputs | {roles.tokens: token_value})
    notes = case.notes
    if guessed:
        notes += (f"Warning: the golden chose no token for {guessed[0]}, so later steps repeat the last.",)
    return replace(case, data_sets=tuple(data_sets), notes=notes)


def _likeliest(logits: Value, wanted: Value) -> arrays.Array:
    rows = arrays.load_tensor(logits, storage.cached_blobs()).reshape(wanted.count, -1, logits.shape[-1])
    tokens: arrays.Array = rows[:, -1].astype("float64").argmax(axis=-1)
    return tokens


def _last_of(tokens: Value, wanted: Value) -> arrays.Array:
    return arrays.load_tensor(tokens, storage.cached_blobs()).reshape(wanted.count, -1)[:, -1]
