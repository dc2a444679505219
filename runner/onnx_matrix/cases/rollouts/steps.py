"""Turns a case's samples into one data set for each step."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.cases import models
from onnx_matrix.cases.case import Case, DataSet, Generation
from onnx_matrix.cases.generation import further_samples
from onnx_matrix.cases.rollouts import starts
from onnx_matrix.cases.rollouts.roles import Roles, roles_of
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values, is_float

_MAX_NAMED = 3


def unroll(case: Case, generation: Generation, blobs: Blobs) -> Case:
    """Return the case with its steps as its data sets. Tokens that are yet to be chosen are `chosen`."""
    assert case.rollout
    roles = roles_of(case.model, case.rollout)
    count = case.rollout.steps
    notes = [_describe(case)]
    samples = case.data_sets
    if case.generated or len(samples) == 1 or (roles.logits and not _are_steps(samples, roles)):
        streams = list(_streams_from_each(case, roles, generation, blobs))
        names = [sample.name for sample in samples]
        if not case.generated and not roles.logits and _chunk_of(samples[0].inputs, roles):
            notes.append("Each step got the same chunk, as the inputs hold only one.")
    else:
        chunks = [sample.inputs for sample in samples]
        if len(chunks) < count:
            notes.append(f"The inputs hold {len(chunks):,} chunks, which were repeated in turn.")
            chunks = list(itertools.islice(itertools.cycle(chunks), count))
        streams = [chunks[start : start + count] for start in range(0, len(chunks), count)]
        names = [f"rollout {number + 1}" for number in range(len(streams))]
    data_sets = []
    for name, stream in zip(names, streams, strict=True):
        ending = f" of {name}" if len(streams) > 1 else ""
        for number, inputs in enumerate(_steps(stream, case, roles, blobs), 1):
            data_sets.append(DataSet(f"step {number}{ending}", inputs))
    if case.has_expected and _expects_one_stream(case, roles) and len(streams) == 1:
        pairs = zip(data_sets, samples, strict=True)
        data_sets = [replace(step, expected=sample.expected) for step, sample in pairs]
    elif case.has_expected:
        notes.append("Warning: the expected outputs are not those of these steps, and were not used.")
    return replace(case, data_sets=tuple(data_sets), notes=(*case.notes, *notes))


def _describe(case: Case) -> str:
    assert case.rollout
    pairs = [f"{output} to {name}" for output, name in case.rollout.feed.items()]
    if len(pairs) > _MAX_NAMED:
        pairs = [pairs[0], f"and {len(pairs) - 1} more"]
    return f"Rolled out for {case.rollout.steps:,} steps, feeding {', '.join(pairs)}."


def _has_state(sample: DataSet, roles: Roles) -> bool:
    return not sample.inputs.keys().isdisjoint(roles.sources)


def _are_steps(samples: Sequence[DataSet], roles: Roles) -> bool:
    """Whether the samples continue one another, as they do if only the first has a state."""
    return _has_state(samples[0], roles) and not any(_has_state(each, roles) for each in samples[1:])


def _expects_one_stream(case: Case, roles: Roles) -> bool:
    """Whether there is a sample for each step, and none has another state than the one before expects."""
    assert case.rollout
    for before, sample in itertools.pairwise(case.data_sets):
        for name in sample.inputs.keys() & roles.sources.keys():
            if sample.inputs[name] != (before.expected or {}).get(roles.sources[name]):
                return False
    return len(case.data_sets) == case.rollout.steps


def _streams_from_each(
    case: Case, roles: Roles, generation: Generation, blobs: Blobs
) -> Iterator[list[Values]]:
    """Yield for each sample its inputs, followed by what is new in each later step."""
    assert case.rollout
    later = case.rollout.steps - 1
    proto = models.parse(Path(case.model.path)) if case.generated and not roles.logits else None
    for number, sample in enumerate(case.data_sets):
        first = sample.inputs
        if roles.logits:
            token = {roles.tokens: _token_to_choose(case, first, roles)}
            yield [first, *repeat(token, later)]
        elif proto:
            start = len(case.data_sets) + number * later
            numbers = range(start, start + later)
            names = _chunk_of(first, roles)
            yield [first, *further_samples(case.model, proto, generation, first, names, numbers, blobs)]
        else:
            yield [first, *repeat({}, later)]


def _token_to_choose(case: Case, first: Values, roles: Roles) -> Value:
    prompt = first[roles.tokens]
    port = next(port for port in case.model.inputs if port.name == roles.tokens)
    has_one_for_each_row = "batch" in str((port.shape or ("",))[-1]).lower()
    shape = prompt.shape if has_one_for_each_row else (*prompt.shape[:-1], 1)
    return Value("chosen", prompt.dtype, shape, roles.logits)


def _chunk_of(inputs: Values, roles: Roles) -> list[str]:
    """Return the inputs that hold a stream's data, and no state and no setting such as a sampling rate."""
    names = []
    for name, value in inputs.items():
        is_single = value.shape == () or (value.shape == (1,) and not is_float(value.dtype))
        is_setting = value.kind == "tensor" and is_single and name != roles.tokens
        is_context = bool(roles.caches) and "encoder" in name
        if not is_setting and not is_context and name not in roles.sources and name not in roles.advancing:
            names.append(name)
    if names:
        return names
    return [name for name, value in inputs.items() if name not in roles.sources and is_float(value.dtype)]


def _steps(stream: Sequence[Values], case: Case, roles: Roles, blobs: Blobs) -> Iterable[Values]:
    """Yield the inputs of each step. An input that a step does not renew is as it was in the first."""
    first = starts.completed(stream[0], case.model, roles, blobs)
    yield first
    advance = _Advance(case, first, roles, blobs)
    computes_encoder = bool(roles.branch) and not arrays.load_tensor(first[roles.branch], blobs).any()
    for number, chunk in enumerate(stream[1:]):
        inputs = first | chunk
        inputs |= advance.to(inputs, given=chunk)
        for name, output in roles.sources.items():
            is_kept = name in roles.of_encoder and (number > 0 or not computes_encoder)
            inputs[name] = Value("kept") if is_kept else Value("carried", blob=output)
        yield inputs


class _Advance:
    """Moves the mask and the positions on from step to step."""

    def __init__(self, case: Case, first: Values, roles: Roles, blobs: Blobs) -> None:
        self._roles = roles
        self._blobs = blobs
        self._last = {name: arrays.load_tensor(first[name], blobs) for name in roles.advancing}
        _, self._last_count = starts.size_of_chunk(first, roles)
        lengths = [port.shape[-1] for port in case.model.inputs if port.name == roles.mask and port.shape]
        self._has_fixed_mask = any(isinstance(length, int) for length in lengths)

    def to(self, inputs: Values, given: Values) -> Values:
        """Return the advancing inputs for the next step. One that the user has `given` stands."""
        _, count = starts.size_of_chunk(inputs, self._roles)
        values = {}
        for name, last in self._last.items():
            if name in given:
                self._last[name] = arrays.load_tensor(given[name], self._blobs)
                continue
            array = self._last[name] = self._next(name, last, count).astype(last.dtype)
            if name == self._roles.mask and 0 < last.shape[-1] < array.shape[-1] and self._roles.caches:
                added = arrays.store(array[..., last.shape[-1] :], self._blobs)
                values[name] = replace(added, items=(Value("whole", shape=array.shape),))
            else:
                values[name] = arrays.store(array, self._blobs)
        self._last_count = count
        return values

    def _next(self, name: str, last: arrays.Array, count: int) -> arrays.Array:
        roles = self._roles
        if name == roles.branch:
            return np.ones_like(last)
        if name == roles.mask:
            return self._next_mask(last, count)
        if name == roles.offset or not last.ndim:
            return np.asarray(last + self._last_count)
        return np.asarray(last.max(axis=-1, keepdims=True) + 1 + np.arange(count))

    def _next_mask(self, last: arrays.Array, count: int) -> arrays.Array:
        ones = np.ones((*last.shape[:-1], count), last.dtype)
        if not self._roles.caches:
            return ones
        longer = np.concatenate([last, ones], axis=-1)
        if not self._has_fixed_mask:
            return longer
        if last[..., -1].any():  # a window that slides
            return longer[..., count:]
        filled = np.flatnonzero(last.any(axis=0)).max(initial=-1) + 1
        mask = last.copy()
        mask[..., filled : filled + count] = 1
        return mask
