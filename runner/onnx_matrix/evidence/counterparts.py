"""Finds a model's cuts among the tensors of its optimised graph.

There a cut may be renamed, shifted from int8 to uint8, widened from float16, transposed, or fused away.
A wrong match can only make a region fail.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.graph.regions import Cut
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values, bit_width

# As a share of a tensor's own spread. Unrelated tensors are more than 1 apart.
_NEAR = 0.25
_MAX_TRANSPOSED_RANK = 6


def find_cuts(
    cuts: Mapping[str, Cut], guide: Values, candidates: Mapping[str, Cut], tensors: Values, blobs: Blobs
) -> Values:
    """Return the value of each cut that is among `tensors`, in the cut's own type and layout.

    `guide` has the cuts from another run on the same inputs, and `candidates` describes the tensors.
    """
    cuts_by_scale = Counter(cut.scale for cut in cuts.values())
    found = {}
    for name, cut in cuts.items():
        alike = [each for each in candidates.values() if _may_be(cut, guide[name], each, tensors[each.name])]
        if cut.is_told_by_name:
            # A float16 tensor that is kept in float32 has a prefix to its name.
            alike = [each for each in alike if each.name == name or _is_widened(cut, each)]
        elif cut.scale is None and name in candidates:
            alike = [each for each in alike if each.name == name]
        elif cut.scale is None and cut.is_rounded:
            continue  # those of one float tensor and of the next can be too much alike
        distance, source, array = _nearest(cut, guide[name], alike, tensors, blobs)
        # A faulty kernel takes a tensor far from the guide, and its name or its scale still tells it.
        is_known = source == name or (cut.scale is not None and cuts_by_scale[cut.scale] == 1)
        if array is not None and (distance < _NEAR or is_known):
            found[name] = arrays.store(array.astype(cut.dtype, copy=False), blobs)
    return found


def _is_widened(cut: Cut, candidate: Cut) -> bool:
    return (cut.dtype, candidate.dtype) == ("float16", "float32") and candidate.name.endswith(f"_{cut.name}")


def _may_be(cut: Cut, guide: Value, candidate: Cut, tensor: Value) -> bool:
    same_width = bit_width(cut.dtype) == bit_width(tensor.dtype)
    same_width = same_width or (cut.dtype, tensor.dtype) == ("float16", "float32")
    return same_width and candidate.scale == cut.scale and tensor.count == guide.count


def _nearest(
    cut: Cut, guide: Value, candidates: list[Cut], tensors: Values, blobs: Blobs
) -> tuple[float, str, Array | None]:
    """Return the distance of the candidate that is nearest to the guide, its name, and its values."""
    best: tuple[float, str, Array | None] = (math.inf, "", None)
    if not guide.count:
        return best
    wanted = np.nan_to_num(arrays.load_tensor(guide, blobs).astype(np.float32), posinf=0, neginf=0)
    spread = float(np.abs(wanted - wanted.mean()).mean()) or 1.0
    for candidate in candidates:
        values = arrays.load_tensor(tensors[candidate.name], blobs)
        if cut.is_rounded:
            values = (values.astype(np.int32) + (cut.zero_point - candidate.zero_point)).astype(cut.dtype)
        for layout in _layouts(values, guide.shape):
            distance = float(np.abs(layout - wanted).mean()) / spread
            if distance < best[0]:
                best = (distance, candidate.name, layout)
    return best


def _layouts(values: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield the values in this shape: as they lie, and in each order of their axes that gives it."""
    yield values.reshape(shape)
    values = values.squeeze()
    sizes = tuple(size for size in shape if size != 1)
    if values.ndim > _MAX_TRANSPOSED_RANK:
        return
    for order in itertools.islice(itertools.permutations(range(values.ndim)), 1, None):
        transposed = values.transpose(order)
        if transposed.shape == sizes:
            yield transposed.reshape(shape)
