"""Which of a case's data sets are timed."""

from onnx_matrix.cases import Case
from onnx_matrix.values import Value, byte_size

MAX_DATA_SETS = 24
_STEERED_BY_VALUES = frozenset({"If", "Loop", "Compress", "NonMaxSuppression", "NonZero", "Unique"})
# A vector as short as this may be a shape, a count or the scales of a Resize.
_SHORT = 8


def to_time(case: Case) -> list[int]:
    """Return the indices of data sets that differ in their work: the largest, the smallest, and the rest."""
    is_steered = not _STEERED_BY_VALUES.isdisjoint(case.model.ops)
    first_of_each: dict[object, int] = {}
    for index, data_set in enumerate(case.data_sets):
        values = tuple(data_set.inputs.values())
        work = values if is_steered else tuple(map(_what_decides_work, values))
        first_of_each.setdefault(work, index)
    indices = sorted(first_of_each.values(), key=lambda index: -byte_size(case.data_sets[index].inputs))
    if len(indices) > MAX_DATA_SETS:
        step = (len(indices) - 1) / (MAX_DATA_SETS - 1)
        indices = [indices[round(number * step)] for number in range(MAX_DATA_SETS)]
    if len(indices) < 2:
        return indices
    largest, *between, smallest = indices
    return [largest, smallest, *between]


def _what_decides_work(value: Value) -> object:
    if value.kind == "tensor" and len(value.shape) <= 1 and value.count <= _SHORT:
        return value
    return value.shape, tuple(map(_what_decides_work, value.items))
