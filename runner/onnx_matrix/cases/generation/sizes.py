"""The shape of each generated input."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from onnx_matrix.cases.case import Generation
from onnx_matrix.cases.generation import dimensions
from onnx_matrix.cases.generation.axes import Axis, Role
from onnx_matrix.cases.generation.dimensions import Dim, Dims, Footprint
from onnx_matrix.errors import InputError
from onnx_matrix.graph.flow import Flow, Shape
from onnx_matrix.graph.ports import Port

# Exporters number every unknown dimension apart, even those that must agree.
_ANONYMOUS = re.compile(r"unk__\d+|.*_dynamic_axes_\d+|(p2o\.)?DynamicDimension\.\d+|\?|-1|None|\*")
_PAST = re.compile(r"past(?!.*encoder)", re.IGNORECASE)
_LENGTH = re.compile(r"seq|time|len|frame", re.IGNORECASE)
# By the number of spatial dimensions.
_MAX_STRIDE = {1: 4096, 2: 128}
# The key of a dimension without a name is "?" and its axis, so that such dimensions agree across inputs.
_UNNAMED_BATCH = "?0"
_UNNAMED_MASK = "?mask"

_D = TypeVar("_D", bound=Dim)


class _Decoder(NamedTuple):
    """The lengths of a decoder's new tokens, of its cache, and of the mask that covers both."""

    tokens: Dim
    past: Dim
    mask: Dim


def shapes_for(ports: list[Port], flow: Flow, generation: Generation) -> dict[str, Shape]:
    """Each input's shape: as the user asked, else as the operators require, else by our own choice."""
    dims = {port.name: _dims_of(port, flow, generation) for port in ports}
    sizes = _asked_sizes(ports, dims, generation)
    twins = _batch_twins(dims)
    for first, second in dimensions.equal_pairs(dims, flow):
        if isinstance(first, str) and isinstance(second, str):
            twins.append((first, second))
        elif isinstance(first, str) and isinstance(second, int):
            sizes.setdefault(first, second)
    _choose_other_sizes(sizes, twins, dims, flow)
    shapes = {}
    for name, input_dims in dims.items():
        asked = _asked_shape(name, generation)
        if asked is None:
            shapes[name] = tuple(sizes[dim] if isinstance(dim, str) else dim for dim in input_dims)
        else:
            shapes[name] = tuple(asked)
    return shapes


def open_axes(ports: list[Port], flow: Flow, generation: Generation) -> tuple[Axis, ...]:
    """The axes whose sizes `shapes_for` chose, since neither the model nor the user gave them."""
    dims = {port.name: _dims_of(port, flow, generation) for port in ports}
    asked = _asked_sizes(ports, dims, generation)
    _find_decoder(dims)  # for the key that it gives an unnamed mask
    required = _required_axes(dims, flow)
    axes = []
    for name, input_dims in dims.items():
        if _asked_shape(name, generation) is not None:
            continue
        for number, dim in enumerate(input_dims):
            if isinstance(dim, int):
                continue
            is_named = not dim.startswith("?") or dim in generation.dims
            if is_named and dim in asked:
                continue
            role: Role = "length"
            if f"{name}/{number}" in required:
                role = "fixed"
            elif "batch" in dim.lower() or (number == 0 and len(input_dims) > 1 and not _LENGTH.search(dim)):
                role = "batch"
            axes.append(Axis(name, number, dim, is_named, role))
    return tuple(axes)


def _required_axes(dims: dict[str, Dims], flow: Flow) -> set[Dim]:
    """The axes that the first operators need at one size, each as `INPUT/NUMBER`."""
    apart = {}
    for name, input_dims in dims.items():
        apart[name] = tuple(
            dim if isinstance(dim, int) else f"{name}/{n}" for n, dim in enumerate(input_dims)
        )
    return {first for first, second in dimensions.equal_pairs(apart, flow) if isinstance(second, int)}


def past_length(shapes: Mapping[str, Sequence[_D]]) -> _D | None:
    """How many tokens a decoder's cache already holds; None if no input is such a cache."""
    for name, shape in shapes.items():
        if _PAST.match(name) and len(shape) > 2:
            return shape[-2]
    return None


def _asked_shape(name: str, generation: Generation) -> Shape | None:
    rule = generation.inputs.get(name)
    return rule.shape if rule else None


def _dims_of(port: Port, flow: Flow, generation: Generation) -> Dims:
    if "map" in port.kinds:
        return ()  # runtimes take maps of scalars
    declared = port.shape
    if declared is None:
        declared = (None,) * _likely_rank(port.name, flow, generation)
    dims: list[Dim] = []
    for axis, dim in enumerate(declared):
        is_anonymous = isinstance(dim, str) and _ANONYMOUS.fullmatch(dim) and dim not in generation.dims
        dims.append(f"?{axis}" if dim is None or is_anonymous else dim)
    return tuple(dims)


def _likely_rank(name: str, flow: Flow, generation: Generation) -> int:
    """The rank of an input that declares none: as asked, else that of a convolution on it, else 2."""
    if (asked := _asked_shape(name, generation)) is not None:
        return len(asked)
    rank = 0
    for node, position in flow.consumers[name]:
        if position == 0:
            rank = max(rank, len(dimensions.convolution_weight(node, flow)))
    return rank or 2


def _asked_sizes(ports: list[Port], dims: dict[str, Dims], generation: Generation) -> dict[str, int]:
    """The sizes that the user gave, by name or as part of an input's shape."""
    sizes = dict(generation.dims)
    for port in ports:
        asked = _asked_shape(port.name, generation)
        if asked is None:
            continue
        pairs = list(zip(dims[port.name], asked, strict=False))
        fits = all(size >= 0 and (isinstance(dim, str) or dim == size) for dim, size in pairs)
        if not fits or len(asked) != len(dims[port.name]):
            raise InputError(
                f"The shape {list(asked)} does not fit the input '{port.name}'.",
                f"The model expects {port.describe()}.",
            )
        for dim, size in pairs:
            if not isinstance(dim, str):
                continue
            if dim in generation.dims and sizes[dim] != size:
                raise InputError(
                    f"The shape of '{port.name}' makes '{dim}' {size}, and dims makes it {sizes[dim]}.",
                    "Give it one size.",
                )
            sizes.setdefault(dim, size)
    return sizes


def _batch_twins(dims: dict[str, Dims]) -> list[tuple[str, str]]:
    """Pair the unnamed leading dimension with the first named one: both are the batch."""
    for input_dims in dims.values():
        if input_dims and isinstance(input_dims[0], str) and input_dims[0] != _UNNAMED_BATCH:
            return [(_UNNAMED_BATCH, input_dims[0])]
    return []


def _choose_other_sizes(
    sizes: dict[str, int], twins: list[tuple[str, str]], dims: dict[str, Dims], flow: Flow
) -> None:
    """Add to `sizes` each dimension that it lacks. Twins get one size, and other dimensions differ."""
    decoder = _find_decoder(dims)
    mask = decoder.mask if decoder else None
    is_grouped = any(node.op_type == "GroupQueryAttention" for node in flow.nodes)
    if is_grouped and decoder and isinstance(decoder.tokens, str):
        sizes.setdefault(decoder.tokens, 1)  # with a past, it takes several tokens only in a batch of one
    candidates = _candidates(dims, flow)
    keys = dict.fromkeys(dim for input_dims in dims.values() for dim in input_dims if isinstance(dim, str))
    # Plain names first: the mask, and a key such as `past + 1`, are computed from them.
    for key in sorted(keys, key=lambda key: key == mask or not key.isidentifier()):
        _copy_to_twins(sizes, twins)
        if key in sizes:
            continue
        size = 0
        if decoder and key == decoder.mask:
            size = _sum_of([decoder.tokens, decoder.past], sizes)
        if not size:
            size = _sum_of(key.split("+"), sizes)
        if not size:
            size = next(candidate for candidate in candidates[key] if candidate not in sizes.values())
        sizes[key] = size


def _copy_to_twins(sizes: dict[str, int], twins: list[tuple[str, str]]) -> None:
    while half_known := [(one, other) for one, other in twins if (one in sizes) != (other in sizes)]:
        one, other = half_known[0]
        if one in sizes:
            sizes[other] = sizes[one]
        else:
            sizes[one] = sizes[other]


def _sum_of(terms: Sequence[Dim], sizes: dict[str, int]) -> int:
    """The sum of terms such as `past`, `1` and `2*n`; 0 where one of them is unknown."""
    total = 0
    for term in terms:
        factors = [factor.strip() for factor in str(term).split("*")]
        if not all(factor.isdecimal() or factor in sizes for factor in factors):
            return 0
        total += math.prod(sizes[factor] if factor in sizes else int(factor) for factor in factors)
    return total


def _find_decoder(dims: dict[str, Dims]) -> _Decoder | None:
    """Recognise a decoder by its inputs' names. An unnamed length of its mask gets a key of its own."""
    past = past_length(dims)
    ids = dims.get("input_ids") or dims.get("decoder_input_ids") or dims.get("inputs_embeds") or ()
    mask = dims.get("decoder_attention_mask") or dims.get("attention_mask")
    if past is None or len(ids) < 2 or not mask:
        return None
    if isinstance(mask[-1], str) and mask[-1].startswith("?"):
        mask = (*mask[:-1], _UNNAMED_MASK)
        mask_name = "decoder_attention_mask" if "decoder_attention_mask" in dims else "attention_mask"
        dims[mask_name] = mask
    return _Decoder(ids[1], past, mask[-1])


def _candidates(dims: dict[str, Dims], flow: Flow) -> dict[str, Iterator[int]]:
    """Sizes for each dimension, best first. Odd lengths reach the tail loops of vectorised kernels."""
    candidates: dict[str, Iterator[int]] = {}
    has_windows = dimensions.has_windows(flow)
    for name, input_dims in dims.items():
        free = {dim for dim in input_dims if isinstance(dim, str)}
        spatial = {dim for dim in free if dim != input_dims[0] and "batch" not in dim.lower()}
        footprint = dimensions.largest_footprint(name, flow) if has_windows and spatial else Footprint()
        for dim in free:
            if dim not in spatial:
                candidates.setdefault(dim, itertools.count(2))
            elif footprint == Footprint():
                candidates.setdefault(dim, itertools.count(13, 2))
            else:
                candidates[dim] = _multiples_of_stride(footprint, len(spatial))
    return candidates


def _multiples_of_stride(footprint: Footprint, spatial_rank: int) -> Iterator[int]:
    """Sizes that every stride divides, and that leave at least two elements after the last window."""
    step = min(footprint.stride, _MAX_STRIDE.get(spatial_rank, 32))
    least = max(2 * step, footprint.span + step, 16)
    rounded_up = (least + step - 1) // step * step
    return itertools.count(rounded_up, step)
