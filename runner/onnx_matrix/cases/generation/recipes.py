"""The values of one generated tensor."""

import math
import re
from collections.abc import Callable

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.cases.generation.operands import InputConstraint
from onnx_matrix.errors import InputError
from onnx_matrix.graph.flow import Shape
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, bit_width, is_float, whole_limits

_CHUNK = 1 << 20
_LENGTH = re.compile(r"(^|_)(len|lens|length|lengths)$")
_MAGNITUDE = re.compile(r"(^|_)(scales?|scale_factor|sigma|speed|std|temperature|variance)$", re.IGNORECASE)


class Recipe(Record):
    """All that decides the values of one input, except for the random draws."""

    name: str
    dtype: str
    shape: Shape
    constraint: InputConstraint
    range: tuple[float, float] | None
    """The user's, which overrules everything that was guessed."""
    decides_indices: bool
    """Whether indices or sizes are computed from it, in a way that gave no constraint."""
    past: int
    """Tokens already in a decoder's cache."""
    length: int
    """Of the sequences that an input of lengths would describe."""


def fill(recipe: Recipe, draws: Draws, blobs: Blobs) -> Value:
    """Generate one tensor and store it."""
    count = math.prod(recipe.shape)
    if recipe.dtype == "string":
        return arrays.store(draws.words(count, recipe.constraint.words).reshape(recipe.shape), blobs)
    dtype = arrays.numpy_dtype(recipe.dtype)
    if count and recipe.range is None:
        pattern = _pattern_by_constraint(recipe, draws, count)
        if pattern is None:
            pattern = _pattern_by_name(recipe, draws, count)
        if pattern is not None:
            return arrays.store(pattern.astype(dtype).reshape(recipe.shape), blobs)
    draw = _distribution(recipe, draws)
    chunks = (draw(min(_CHUNK, count - start)).astype(dtype) for start in range(0, count, _CHUNK))
    return Value("tensor", recipe.dtype, recipe.shape, blobs.put_chunks(map(arrays.blob_bytes, chunks)))


def _pattern_by_constraint(recipe: Recipe, draws: Draws, count: int) -> Array | None:
    """The elements of a tensor that an operator accepts only as a whole; None for any other."""
    constraint = recipe.constraint
    shape = recipe.shape
    row_length = shape[-1] if shape else 1
    if len(constraint.exactly) == count:
        return np.array(constraint.exactly)
    if constraint.coordinates and row_length <= len(constraint.coordinates):
        sizes = constraint.coordinates[:row_length]
        flat_indices = draws.distinct(count // row_length, math.prod(sizes))
        return np.stack(np.unravel_index(flat_indices, sizes), axis=-1)
    axis = constraint.distinct_along
    if axis is not None and -len(shape) <= axis < len(shape):
        return _distinct_indices(shape, axis % len(shape), int(constraint.high) + 1, draws)
    return None


def _distinct_indices(shape: Shape, axis: int, limit: int, draws: Draws) -> Array:
    """Indices below `limit` that differ along `axis`: one random order, rotated anew for each line."""
    before = shape[:axis]
    after = shape[axis + 1 :]
    order = draws.distinct(shape[axis], limit).reshape(-1, *[1] * len(after))
    rotations = draws.integers(math.prod(before + after), 0, limit - 1).reshape(*before, 1, *after)
    return np.asarray((order + rotations) % limit)


def _pattern_by_name(recipe: Recipe, draws: Draws, count: int) -> Array | None:
    """The elements of an input whose name says that it holds a mask, positions, segments or lengths."""
    constraint = recipe.constraint
    shape = recipe.shape
    name = recipe.name.lower()
    row_length = shape[-1] if shape else 1
    rows = count // row_length
    if name == "use_cache_branch":
        return np.ones(shape)
    if shape and "mask" in name and not (constraint.whole and constraint.high > 1):
        kept = _mask(rows, row_length, recipe.past, draws)
        return ~kept if "padding" in name and recipe.dtype == "bool" else kept  # there, true means ignore
    if is_float(recipe.dtype) and not constraint.whole:
        return None
    if shape and re.search("position|pos_id", name) and recipe.dtype != "bool":
        limit = min(constraint.high, 2**31) + 1
        return np.broadcast_to(np.arange(recipe.past, recipe.past + row_length) % limit, shape)
    if shape and re.search("token_type|segment", name) and constraint.high >= 1:
        return ~_mask(rows + 1, row_length, 0, draws)[1:]  # a mask's first row has no second segment
    if len(shape) < 2 and _LENGTH.search(name) and recipe.length:
        longest = int(min(recipe.length, constraint.high))
        return np.append(longest, draws.integers(count - 1, (longest + 1) // 2, longest))
    return None


def _mask(rows: int, length: int, past: int, draws: Draws) -> Array:
    """Ones and then padding, as a tokenizer gives. No row is empty, and the first of several is full."""
    kept = draws.integers(rows, (length + 1) // 2, max(1, length - 1))
    if past:  # padding between the cache and the new tokens is not something a decoder meets
        kept[:] = length
    if rows > 1:
        kept[0] = length
    return np.asarray(np.arange(length) < kept[:, None])


def _distribution(recipe: Recipe, draws: Draws) -> Callable[[int], Array]:
    """A function that draws a given number of independent elements."""
    constraint = recipe.constraint
    dtype = recipe.dtype
    if not is_float(dtype) or (constraint.whole and constraint.is_bounded and recipe.range is None):
        least, most = _integer_range(recipe)
        return lambda count: draws.integers(count, least, most)
    if dtype.startswith("complex"):
        low, high = recipe.range or (-1, 1)
        return lambda count: draws.uniform(2 * count, low, high).view(np.complex128)
    if recipe.range:
        low, high = _representable_range(recipe, *recipe.range)
    elif constraint.is_bounded:
        low, high = constraint.low, constraint.high
    elif dtype == "float8_e8m0fnu":  # it has no sign and no zero
        low, high = 0.25, 4.0
    elif _MAGNITUDE.search(recipe.name):
        low, high = 0.5, 1.5
    else:
        return draws.bell
    return lambda count: draws.uniform(count, low, high)


def _integer_range(recipe: Recipe) -> tuple[int, int]:
    """The least and the greatest whole number to draw."""
    constraint = recipe.constraint
    least, most = _exact_integers(recipe.dtype)
    if recipe.range:
        low, high = math.ceil(recipe.range[0]), math.floor(recipe.range[1])
        if not least <= low <= high <= most:
            raise _range_error(recipe, f"whole numbers from {least} to {most}")
        return low, high
    if constraint.is_bounded:
        low, high = math.ceil(constraint.low), math.floor(constraint.high)
        if not constraint.whole and constraint.low > 0 and constraint.high >= 2:
            high = max(high, 9)  # the bounds were meant for floats, and leave few integers
    elif recipe.decides_indices:
        low, high = 0, 1
    elif bit_width(recipe.dtype) <= 8:
        low, high = least, most
    else:
        low, high = -9, 9
    low = min(max(low, least), most)
    return low, max(low, min(high, most))


def _exact_integers(dtype: str) -> tuple[int, int]:
    """The range in which the type holds every whole number."""
    if not is_float(dtype):
        return whole_limits(dtype)
    most = 2 ** (arrays.mantissa_bits(dtype) + 1)
    return -most, most


def _representable_range(recipe: Recipe, low: float, high: float) -> tuple[float, float]:
    """The range, drawn in until rounding to the input's type cannot leave it."""
    dtype = arrays.numpy_dtype(recipe.dtype)
    with np.errstate(all="ignore"):
        ends = np.array([low, high], np.float64).astype(dtype)
        if not np.isfinite(ends.astype(np.float64)).all():
            raise _range_error(recipe, "no numbers that large")
        is_outside = [float(ends[0]) < low, float(ends[1]) > high]
        inward = np.where(is_outside, np.nextafter(ends, ends[::-1]), ends)
    return float(inward.min()), float(inward.max())


def _range_error(recipe: Recipe, holds: str) -> InputError:
    return InputError(
        f"The range {list(recipe.range or ())} does not fit the input '{recipe.name}'.",
        f"It is {recipe.dtype}, which holds {holds}.",
    )
