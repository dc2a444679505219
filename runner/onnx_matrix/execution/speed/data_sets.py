"""Which of a case's data sets are timed."""

from onnx_matrix.cases import Case
from onnx_matrix.values import Value, byte_size

MAX_DATA_SETS = 3
_STEERED_BY_VALUES = frozenset({"If", "Loop"})


def to_time(case: Case) -> list[int]:
    """Return the indices of a few data sets that differ in their work, from the largest to the smallest."""
    is_steered = not _STEERED_BY_VALUES.isdisjoint(case.model.ops)
    first_of_each: dict[object, int] = {}
    for index, data_set in enumerate(case.data_sets):
        values = tuple(data_set.inputs.values())
        work = values if is_steered else tuple(map(_shape, values))
        first_of_each.setdefault(work, index)
    indices = sorted(first_of_each.values(), key=lambda index: -byte_size(case.data_sets[index].inputs))
    if len(indices) <= MAX_DATA_SETS:
        return indices
    return [indices[0], indices[len(indices) // 2], indices[-1]]


def _shape(value: Value) -> object:
    return value.shape, tuple(map(_shape, value.items))
