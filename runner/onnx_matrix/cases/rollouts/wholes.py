"""The whole tensors of a step, put together from what each step added and from what it was fed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.cases.case import Case, DataSet
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values, item_size

# The most that a check may store of whole caches, which together grow with the square of the steps.
MAX_BYTES = 256 << 20


def load_whole(steps: Sequence[Values], step: int, name: str, blobs: Blobs) -> Any:
    """Return an input or an output of one step, with the entries that earlier steps added."""
    first = step
    while steps[first][name].is_addition:
        first -= 1
    parts = [arrays.load(steps[first][name], blobs)]
    along = 0
    for values in steps[first + 1 : step + 1]:
        added = values[name]
        axis = int(np.not_equal(added.shape, added.whole_shape).argmax())
        if axis != along:
            parts = [np.concatenate(parts, along)]
        along = axis
        parts.append(arrays.load_tensor(added, blobs))
    return np.concatenate(parts, along) if len(parts) > 1 else parts[0]


def whole_values(steps: Sequence[Values], step: int, blobs: Blobs) -> Values:
    """Return the inputs or outputs of one step, with each addition stored whole."""
    return {name: _whole(steps, step, name, blobs) for name in steps[step]}


def all_whole(steps: Sequence[Values], blobs: Blobs) -> tuple[Values, ...]:
    return tuple(whole_values(steps, step, blobs) for step in range(len(steps)))


def byte_size(steps: Sequence[Values]) -> int:
    """Return the room that `all_whole` takes."""
    size = 0
    for values in steps:
        for value in values.values():
            size += sum(math.prod(each.whole_shape) * item_size(each.dtype) for each in value.tensors())
    return size


def on_their_own(case: Case, numbers: Sequence[int], outputs: Sequence[Values], blobs: Blobs) -> Case:
    """Return an ordinary case of these steps, each with the state that it got in the run with `outputs`."""
    data_sets = []
    for step in numbers:
        names = case.data_sets[step].inputs
        inputs = {name: _whole(*_origin(case, step, name, outputs), blobs) for name in names}
        data_sets.append(DataSet(case.data_sets[step].name, inputs))
    return replace(case, data_sets=tuple(data_sets), rollout=None)


def load_inputs(case: Case, step: int, outputs: Sequence[Values], blobs: Blobs) -> dict[str, Any]:
    """Return the inputs that a step got in the run with `outputs`."""
    names = case.data_sets[step].inputs
    return {name: load_whole(*_origin(case, step, name, outputs), blobs) for name in names}


def _origin(case: Case, step: int, name: str, outputs: Sequence[Values]) -> tuple[Sequence[Values], int, str]:
    """Return where a step's input is stored: among the inputs or the outputs, at a step, under a name."""
    while case.data_sets[step].inputs[name].kind == "kept":
        step -= 1
    value = case.data_sets[step].inputs[name]
    if value.kind == "carried":
        return outputs, step - 1, value.source
    return case.all_inputs, step, name


def _whole(steps: Sequence[Values], step: int, name: str, blobs: Blobs) -> Value:
    value = steps[step][name]
    return arrays.store(load_whole(steps, step, name, blobs), blobs) if value.is_addition else value
