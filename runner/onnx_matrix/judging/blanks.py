"""Outputs in which generated inputs left no value to compare."""

from collections.abc import Sequence

from onnx_matrix.cases import Case
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values, is_float

EMPTY = "empty on generated inputs"
NOT_FINITE = "all NaN or infinite on generated inputs"
_CHUNK = 1 << 12


def blank_outputs(case: Case, golden: Sequence[Values], blobs: Blobs) -> dict[str, str]:
    """Return the outputs that are empty or have no finite value in every data set, each with the reason.

    On the user's own inputs that is an answer like any other, so none is returned.
    """
    if not case.generated or not any(data_set.inputs for data_set in case.data_sets):
        return {}
    filled: dict[str, list[Value]] = {}
    for outputs in golden:
        for name, value in outputs.items():
            filled.setdefault(name, []).extend(tensor for tensor in value.tensors() if tensor.count)
    blank = {}
    for name, tensors in filled.items():
        if not tensors:
            blank[name] = EMPTY
        elif all(has_no_finite_value(tensor, blobs) for tensor in tensors):
            blank[name] = NOT_FINITE
    return blank


def has_no_finite_value(tensor: Value, blobs: Blobs) -> bool:
    if not is_float(tensor.dtype):
        return False
    import numpy as np

    from onnx_matrix import arrays

    return not any(np.isfinite(part).any() for part in arrays.chunks(tensor, blobs, _CHUNK))
