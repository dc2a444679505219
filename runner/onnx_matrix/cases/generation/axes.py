"""The axes of generated inputs whose sizes the user and the model left to us."""

from collections.abc import Mapping
from typing import Literal

from onnx_matrix.graph.flow import Shape
from onnx_matrix.record import Record

Shapes = dict[str, Shape]
Role = Literal["batch", "length", "fixed"]
"""An axis is `fixed` where the first operators appear to need its size, as with channels."""


class Axis(Record):
    input: str
    number: int
    key: str
    """The name that it shares with axes of the same size."""
    is_named: bool
    """Whether the model gave that name. Otherwise the sharing is a guess."""
    role: Role


Group = tuple[Axis, ...]
"""Axes that change their size together."""


def size_of(group: Group, shapes: Shapes) -> int:
    return shapes[group[0].input][group[0].number]


def grouped(axes: tuple[Axis, ...], shapes: Shapes) -> list[Group]:
    """Return the axes by key. Unnamed ones that were given different sizes stay apart."""
    groups: dict[tuple[str, int], list[Axis]] = {}
    for axis in axes:
        groups.setdefault((axis.key, size_of((axis,), shapes)), []).append(axis)
    return [tuple(group) for group in groups.values()]


def role_of(group: Group) -> Role:
    roles = {axis.role for axis in group}
    if "batch" in roles:
        return "batch"
    return "length" if "length" in roles else "fixed"


def resized(shapes: Shapes, sizes: Mapping[Group, int]) -> Shapes:
    """Return the shapes with each of these groups at its new size."""
    changed = {name: list(shape) for name, shape in shapes.items()}
    for group, size in sizes.items():
        for axis in group:
            changed[axis.input][axis.number] = size
    return {name: tuple(shape) for name, shape in changed.items()}
