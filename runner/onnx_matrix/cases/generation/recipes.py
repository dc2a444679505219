"""The values of one generated tensor."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.cases.generation.constraints import InputConstraint
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.errors import InputError
from onnx_matrix.graph.flow import Shape
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, bit_width, is_float, whole_limits

_CHUNK = 1 << 20
_LENGTH = re.compile(r"(^|_)(len|lens|length|lengths)$")
_MAGNITUDE = re.compile(r"(^|_)(scales?|scale_factor|sigma|speed|std|temperature|variance)$", re.IGNORECASE)


@dataclass(frozen=True)
class Recipe:
    name: str
    dtype: str
    shape: Shape
    need: InputConstraint
    range: tuple[float, float] | None
    """The user's, which overrules everything that was guessed."""
    steers: bool
    past: int
    """Tokens already in a decoder's cache."""
    length: int
    """Of the sequences that an input of lengths would describe."""


def fill(recipe: Recipe, draws: Draws, blobs: Blobs) -> Value:
    count = math.prod(recipe.shape)
    if recipe.dtype == "string":
        return arrays.store(draws.words(count, recipe.need.words).reshape(recipe.shape), blobs)
    dtype = arrays.numpy_dtype(recipe.dtype)
    if count and recipe.range is None and (laid_out := _laid_out(recipe, draws, count)) is not None:
        return arrays.store(laid_out.astype(dtype).reshape(recipe.shape), blobs)
    draw = _drawing(recipe, draws)
    parts = (draw(min(_CHUNK, count - start)).astype(dtype) for start in range(0, count, _CHUNK))
    return Value("tensor", recipe.dtype, recipe.shape, blobs.put_chunks(map(arrays.blob_bytes, parts)))


def _laid_out(recipe: Recipe, draws: Draws, count: int) -> Array | None:
    """Values that mean something only together."""
    need, shape, name = recipe.need, recipe.shape, recipe.name.lower()
    last = shape[-1] if shape else 1
    if len(need.exactly) == count:
        return np.array(need.exactly)
    if need.coordinates and last <= len(need.coordinates):
        sizes = need.coordinates[:last]
        return np.stack(np.unravel_index(draws.distinct(count // last, math.prod(sizes)), sizes), axis=-1)
    if need.distinct_along is not None and -len(shape) <= need.distinct_along < len(shape):
        limit, axis = int(need.high) + 1, need.distinct_along % len(shape)
        order = draws.distinct(shape[axis], limit).reshape(-1, *[1] * (len(shape) - axis - 1))
        turns = draws.integers(count // shape[axis], 0, limit - 1)
        return np.asarray((order + turns.reshape(*shape[:axis], 1, *shape[axis + 1 :])) % limit)
    if name == "use_cache_branch":
        return np.ones(shape)
    if shape and "mask" in name and not (need.whole and need.high > 1):
        kept = _mask(count // last, last, recipe.past, draws)
        return ~kept if "padding" in name and recipe.dtype == "bool" else kept  # there, true means ignore
    if is_float(recipe.dtype) and not need.whole:
        return None
    if shape and re.search("position|pos_id", name) and recipe.dtype != "bool":
        positions = np.arange(recipe.past, recipe.past + last) % (min(need.high, 2**31) + 1)
        return np.broadcast_to(positions, shape)
    if shape and re.search("token_type|segment", name) and need.high >= 1:
        return ~_mask(count // last + 1, last, 0, draws)[1:]
    if len(shape) < 2 and _LENGTH.search(name) and recipe.length:
        longest = int(min(recipe.length, need.high))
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


def _drawing(recipe: Recipe, draws: Draws) -> Callable[[int], Array]:
    need, dtype = recipe.need, recipe.dtype
    bounded = math.isfinite(need.low) and math.isfinite(need.high)
    if not is_float(dtype) or (need.whole and bounded and recipe.range is None):
        least, most = _whole_range(recipe, bounded)
        return lambda count: draws.integers(count, least, most)
    if dtype.startswith("complex"):
        return lambda count: draws.uniform(2 * count, *(recipe.range or (-1, 1))).view(np.complex128)
    if recipe.range:
        low, high = _representable(recipe, *recipe.range)
    elif bounded or dtype == "float8_e8m0fnu":  # it has no sign and no zero
        low, high = (need.low, need.high) if bounded else (0.25, 4.0)
    elif _MAGNITUDE.search(recipe.name):
        low, high = 0.5, 1.5
    else:
        return draws.bell
    return lambda count: draws.uniform(count, low, high)


def _whole_range(recipe: Recipe, bounded: bool) -> tuple[int, int]:
    need, dtype = recipe.need, recipe.dtype
    exact = 2 ** (arrays.mantissa_bits(dtype) + 1) if is_float(dtype) else 0
    least, most = (-exact, exact) if exact else whole_limits(dtype)
    if recipe.range:
        low, high = math.ceil(recipe.range[0]), math.floor(recipe.range[1])
        if not least <= low <= high <= most:
            raise _unfit(recipe, f"whole numbers from {least} to {most}")
        return low, high
    if bounded:
        low, high = math.ceil(need.low), math.floor(need.high)
        high = max(high, 9) if not need.whole and need.low > 0 and need.high >= 2 else high
    elif recipe.steers:
        low, high = 0, 1
    else:
        low, high = (least, most) if bit_width(dtype) <= 8 else (-9, 9)
    low = min(max(low, least), most)
    return low, max(low, min(high, most))


def _representable(recipe: Recipe, low: float, high: float) -> tuple[float, float]:
    """The range, drawn in until rounding to the input's type cannot leave it."""
    dtype = arrays.numpy_dtype(recipe.dtype)
    with np.errstate(all="ignore"):
        ends = np.array([low, high], np.float64).astype(dtype)
        if not np.isfinite(ends.astype(np.float64)).all():
            raise _unfit(recipe, "no numbers that large")
        inward = np.where([float(ends[0]) < low, float(ends[1]) > high], np.nextafter(ends, ends[::-1]), ends)
    return float(inward.min()), float(inward.max())


def _unfit(recipe: Recipe, holds: str) -> InputError:
    return InputError(
        f"The range {list(recipe.range or ())} does not fit the input '{recipe.name}'.",
        f"It is {recipe.dtype}, which holds {holds}.",
    )
