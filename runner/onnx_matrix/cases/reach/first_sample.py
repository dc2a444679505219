"""The first generated sample, from which further ones are derived within the user's rules."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.cases.case import Generation, Model
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.cases.reach.goals import Changes
from onnx_matrix.graph.ports import Port
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import PLAIN_FLOATS, Values, is_exotic, whole_limits

# An input, and a column of it when it is seen as a table.
Place = tuple[str, int]
_MAX_ROWS = 4096
_MAX_ELEMENTS = 1 << 23
# Where the number of rows is fixed, a table is spread over at most this many samples.
_MAX_SAMPLES = 512


class FirstSample(Record):
    tensors: dict[str, Array]
    """The inputs that can be varied: tensors that have elements, of ordinary types."""
    free_axes: dict[str, list[int]]
    """Those whose size neither the model nor the user has fixed."""
    widths: dict[str, int]
    """The number of elements in one row of each input."""
    ranges: dict[str, tuple[float, float]]
    seed: int
    maps: dict[str, dict[Any, Array]]

    @property
    def floats(self) -> list[str]:
        return [name for name, tensor in self.tensors.items() if tensor.dtype.name in PLAIN_FLOATS]

    def draws(self, purpose: str) -> Draws:
        """Return a stream that no generated sample uses."""
        return Draws(self.seed, -1, purpose)

    def fit(self, name: str, values: Any) -> Array:
        """Return the values in the input's type, within that type's limits and the user's range."""
        dtype = self.tensors[name].dtype
        if dtype.kind == "O":
            return np.array(values, dtype=object)
        low, high = self.ranges.get(name, (-math.inf, math.inf))
        if dtype.kind == "f":
            largest = float(np.finfo(dtype).max)
            inside = np.clip(values, max(low, -largest), min(high, largest))
            rounded = np.asarray(inside, dtype)
            # Rounding may have left the range, within which the first sample lies.
            exact = rounded.astype(np.float64)
            return np.where((exact < low) | (exact > high), self.tensors[name].flat[0], rounded)
        least, most = whole_limits(dtype.name)
        least = math.ceil(max(low, least))
        most = math.floor(min(high, most))
        whole = [round(min(max(value, least), most)) for value in np.ravel(values).tolist()]
        return np.array(whole, dtype).reshape(np.shape(values))

    def filled(self, name: str, value: Any) -> Array:
        """Return the input with every element set to one value."""
        return np.full_like(self.tensors[name], self.fit(name, value))

    def resized(self, sizes: Mapping[int, int]) -> Changes:
        """Return the inputs that have a free axis of one of these sizes, repeated or cut to its new size."""
        changes: Changes = {}
        for name, tensor in self.tensors.items():
            for axis in self.free_axes[name]:
                if tensor.shape[axis] in sizes:
                    positions = np.arange(sizes[tensor.shape[axis]])
                    changes[name] = changes.get(name, tensor).take(positions, axis, mode="wrap")
        return changes

    def with_one_row(self) -> Changes:
        """Return the first row of each input if every batch is free, and otherwise no change."""
        batched = {name: tensor for name, tensor in self.tensors.items() if tensor.ndim > 1}
        if not all(map(self._has_free_rows, batched)):
            return {}
        return self.resized({len(tensor): 1 for tensor in batched.values()})

    def max_rows(self, name: str) -> int:
        """Return how many rows a table that fills this input may have."""
        by_size = max(1, _MAX_ELEMENTS // sum(self.widths.values()))
        if self._has_free_rows(name):
            return min(_MAX_ROWS, by_size)
        return min(_MAX_ROWS, by_size, _MAX_SAMPLES * self._rows(name))

    def from_table(self, columns: Mapping[Place, Sequence[Any] | Array]) -> list[Changes]:
        """Return samples whose rows hold these columns: one if the batch is free, and otherwise several.

        A column that is shorter than another starts again. All else is as in the first sample.
        """
        names = list(dict.fromkeys(name for name, _ in columns))
        total = min(max(map(len, columns.values())), *map(self.max_rows, names))
        step = min(map(self._rows, names))
        tensors = {name: self.tensors[name] for name in names}
        if all(map(self._has_free_rows, names)):
            tensors |= self.resized({self._rows(name): total for name in names})
            step = total
        samples = []
        for start in range(0, total, step):
            sample = {name: tensor.copy() for name, tensor in tensors.items()}
            for (name, column), values in columns.items():
                table = sample[name].reshape(-1, self.widths[name])
                row_numbers = np.arange(start, start + len(table)) % len(values)
                table[:, column] = self.fit(name, [values[number] for number in row_numbers.tolist()])
            samples.append(sample)
        return samples

    def _rows(self, name: str) -> int:
        return self.tensors[name].size // self.widths[name]

    def _has_free_rows(self, name: str) -> bool:
        return 0 in self.free_axes[name]


def read(inputs: Values, models: Sequence[Model], generation: Generation, blobs: Blobs) -> FirstSample:
    """Load a sample that all these models are to run. An axis is free only if it is so in each."""
    ports = [port for model in models for port in model.inputs]
    tensors = {}
    free_axes = {}
    widths = {}
    for name, value in inputs.items():
        if value.kind != "tensor" or not value.count or is_exotic(value.dtype) or "complex" in value.dtype:
            continue
        tensors[name] = arrays.load_tensor(value, blobs)
        own_ports = [port for port in ports if port.name == name]
        open_axes = [axis for axis in range(len(value.shape)) if _is_open(axis, own_ports)]
        free_axes[name] = [axis for axis in open_axes if not _is_given(axis, own_ports[0], generation)]
        is_one_row = len(value.shape) < 2 and not open_axes
        widths[name] = value.count if is_one_row else math.prod(value.shape[1:])
    ranges = {name: rule.range for name, rule in generation.inputs.items() if rule.range}
    maps = {name: arrays.load(value, blobs) for name, value in inputs.items() if value.kind == "map"}
    return FirstSample(tensors, free_axes, widths, ranges, generation.seed, maps)


def _declared(axis: int, port: Port) -> int | str | None:
    return port.shape[axis] if port.shape and axis < len(port.shape) else None


def _is_open(axis: int, ports: list[Port]) -> bool:
    return not any(isinstance(_declared(axis, port), int) for port in ports)


def _is_given(axis: int, port: Port, generation: Generation) -> bool:
    rule = generation.inputs.get(port.name)
    return bool(rule and rule.shape is not None) or _declared(axis, port) in generation.dims
