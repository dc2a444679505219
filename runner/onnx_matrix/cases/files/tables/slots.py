"""How each input of a model takes the rows of a table."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.arrays import Array
from onnx_matrix.cases.files.input_checks import expectation
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port
from onnx_matrix.record import Record

_ANY_SIZE = -1


class Slot(Record):
    port: Port
    row_shape: tuple[int, ...]
    """The shape that one row fills. One of its sizes may be -1, for any."""
    batch: int | None
    """How many rows it takes at a time, or None for any number."""
    has_batch_axis: bool = True

    @property
    def width(self) -> int | None:
        """How many columns it takes, or None if that is not fixed."""
        return None if _ANY_SIZE in self.row_shape else math.prod(self.row_shape)

    def takes(self, columns: int) -> bool:
        if self.width is not None:
            return columns == self.width
        return columns > 0 and columns % math.prod(self.row_shape) == 0

    def shaped(self, matrix: Array) -> Array:
        """Return a batch of rows in the input's shape."""
        if self.has_batch_axis:
            return matrix.reshape(len(matrix), *self.row_shape)
        return matrix.reshape(self.row_shape)


def of_ports(ports: Sequence[Port], path: Path) -> list[Slot]:
    """Return a slot for each input. Raises `InputError` for a model that does not take rows."""
    slots = []
    for port in ports:
        slot = _of_port(port)
        if port.kind != "tensor" or slot.row_shape.count(_ANY_SIZE) > 1 or 0 in (slot.batch, *slot.row_shape):
            raise InputError(
                f"{path} is a table, and its rows cannot fill '{port.name}'.",
                f"{expectation(ports)} Use .npz or .json.",
            )
        slots.append(slot)
    if not slots or len({slot.batch for slot in slots} - {None}) > 1:
        raise InputError(
            f"{path} is a table, and the model's inputs have no one number of rows.",
            f"{expectation(ports)} Use .npz or .json.",
        )
    return slots


def _of_port(port: Port) -> Slot:
    declared = (None, None) if port.shape is None else port.shape
    sizes = tuple(size if isinstance(size, int) else _ANY_SIZE for size in declared)
    if sizes and sizes[0] == _ANY_SIZE:
        return Slot(port, sizes[1:], batch=None)
    if len(sizes) > 1:
        return Slot(port, sizes[1:], batch=sizes[0])
    return Slot(port, sizes, batch=1, has_batch_axis=False)


def for_one_column(slots: list[Slot]) -> list[Slot]:
    """Let a model's only input, if it is a vector of fixed size, run down a table's only column."""
    first, *others = slots
    if others or first.has_batch_axis or not first.row_shape:
        return slots
    return [replace(first, row_shape=(), batch=first.row_shape[0], has_batch_axis=True)]


def batch_size(slots: Sequence[Slot]) -> int | None:
    """Return how many rows the model takes at a time, or None for any number."""
    return next((slot.batch for slot in slots if slot.batch), None)


def least_width(slots: Sequence[Slot]) -> int:
    """Return the fewest columns that can fill the slots."""
    return sum(slot.width or 1 for slot in slots)
