"""Pools and convolutions."""

from typing import Any

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import IMAGES, SINGLE, Entry, plain, weights
from onnx_matrix.generator.sample import FLOATS
from onnx_matrix.generator.tensor import Tensor, require

_FIRST_DILATED = {"AveragePool": 19, "LpPool": 18, "MaxPool": 10}
_FIRST_CEILED = {"AveragePool": 10, "LpPool": 18, "MaxPool": 10}


def placement(graph: Builder, x: Tensor, dilated: bool = True) -> dict[str, Any]:
    """Return the attributes of windows that fit an image: their shape, strides, dilations and padding."""
    lengths = x.shape[2:]
    padding = graph.choice(["none", "pads", "pads", "pads", "VALID", "SAME_UPPER", "SAME_LOWER"])
    # Few runtimes take dilations with SAME, and few models have both.
    is_dilated = dilated and graph.chance(0.1 if padding.startswith("SAME") else 0.35)
    is_strided = graph.chance(0.6)
    kernel, strides, dilations, before, after = [], [], [], [], []
    for length in lengths:
        size = graph.choice([1, 2, 2, 3, 3, 4] if len(lengths) < 3 else [1, 2, 2])
        dilation = graph.integer(1, 2) if is_dilated else 1
        pads = [graph.integer(0, size - 1) if padding == "pads" else 0 for _ in range(2)]
        if not padding.startswith("SAME"):
            size = min(size, (length + sum(pads) - 1) // dilation + 1)
        # With a stride beyond the window, the formula for SAME gives a negative padding.
        longest = min(3, size) if padding.startswith("SAME") else 3
        kernel.append(size)
        strides.append(graph.integer(1, longest) if is_strided else 1)
        dilations.append(dilation)
        before.append(min(pads[0], size - 1))
        after.append(min(pads[1], size - 1))
    return {
        "kernel_shape": kernel,
        "strides": strides if is_strided else None,
        "dilations": dilations if is_dilated else None,
        "pads": before + after if padding == "pads" else None,
        "auto_pad": padding if padding.isupper() else None,
    }


def filter_shape(graph: Builder, x: Tensor, attributes: dict[str, Any]) -> tuple[int, ...]:
    """Return the shape of a convolution's weights, and add its `group` to the attributes."""
    channels = x.shape[1]
    groups = [count for count in range(1, channels + 1) if channels % count == 0]
    group = graph.choice([1, graph.choice(groups), channels])
    attributes["group"] = group if group > 1 else graph.option(1)
    maps = group * graph.choice([1, 1, 2, 3] if group > 1 else [1, 2, 3, 4, 8, 17])
    return (maps, channels // group, *attributes["kernel_shape"])


def _pool(graph: Builder, operator: str, x: Tensor) -> None:
    attributes = placement(graph, x, graph.opset >= _FIRST_DILATED[operator])
    if graph.opset >= _FIRST_CEILED[operator] and not attributes["auto_pad"]:
        attributes["ceil_mode"] = graph.option(0, 1, 1)
    if operator == "AveragePool":
        attributes["count_include_pad"] = graph.option(0, 1, 1)
    if operator == "LpPool":
        attributes["p"] = graph.option(1, 2, 3)
    # Which of two equal elements gives the index is not specified.
    has_indices = operator == "MaxPool" and graph.chance(0.4) and len(set(x.array.flat)) == x.size
    if has_indices and x.shape[:2] == (1, 1):
        attributes["storage_order"] = graph.option(0, 1)
    graph.nodes(operator, 2 if has_indices else 1, x, **attributes)


def _max_unpool(graph: Builder, operator: str, x: Tensor) -> None:
    """Add MaxUnpool behind a MaxPool whose windows tile the image, so that no index repeats."""
    require(len(set(x.array.flat)) == x.size, "equal elements, either of which may give the index")
    kernel = [graph.choice([size for size in (1, 2, 3) if length % size == 0]) for length in x.shape[2:]]
    largest, indices = graph.nodes("MaxPool", 2, x, kernel_shape=kernel, strides=kernel)
    graph.node(operator, largest, indices, kernel_shape=kernel, strides=kernel)


def _global_lp_pool(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, p=graph.option(1, 2, 3))


def _conv(graph: Builder, operator: str, x: Tensor) -> None:
    attributes = placement(graph, x)
    shape = filter_shape(graph, x, attributes)
    bias = weights(graph, x, shape[:1]) if graph.chance(0.5) else None
    attributes["kernel_shape"] = graph.maybe(attributes["kernel_shape"])
    graph.node(operator, x, weights(graph, x, shape), bias, **attributes)


def _conv_transpose(graph: Builder, operator: str, x: Tensor) -> None:
    # Before opset 11, the description and the formula put an odd padding at different ends.
    graph.need_opset(11)
    attributes = placement(graph, x)
    maps, _, *kernel = filter_shape(graph, x, attributes)
    strides = attributes["strides"] or [1] * len(kernel)
    if not attributes["auto_pad"] and graph.chance(0.4):
        attributes["output_padding"] = [graph.integer(0, stride - 1) for stride in strides]
    elif not attributes["auto_pad"] and not attributes["pads"] and graph.chance(0.6):
        dilations = attributes["dilations"] or [1] * len(kernel)
        attributes["output_shape"] = [
            (length - 1) * stride + (size - 1) * dilation + 1 - graph.integer(0, size - 1)
            for length, size, stride, dilation in zip(x.shape[2:], kernel, strides, dilations, strict=True)
        ]
    w = weights(graph, x, (x.shape[1], maps // (attributes["group"] or 1), *kernel))
    bias = weights(graph, x, [maps]) if graph.chance(0.5) else None
    attributes["kernel_shape"] = graph.maybe(kernel)
    graph.node(operator, x, w, bias, **attributes)


def _col2im(graph: Builder, operator: str, x: Tensor) -> None:
    """Add Col2Im, on the columns of an image like the operand."""
    attributes = placement(graph, x)
    require(not attributes.pop("auto_pad") and x.size <= 60)
    block = attributes.pop("kernel_shape")
    rank = len(block)
    pads = attributes["pads"] or [0] * 2 * rank
    rows, count = x.shape[1], 1
    for axis, size in enumerate(block):
        reach = (size - 1) * (attributes["dilations"] or [1] * rank)[axis] + 1
        room = x.shape[2 + axis] + pads[axis] + pads[rank + axis] - reach
        require(room >= 0)
        count *= room // (attributes["strides"] or [1] * rank)[axis] + 1
        rows *= size
    columns = graph.operand(x.dtype, (x.shape[0], rows, count))
    graph.node(operator, columns, image_shape=x.shape[2:], block_shape=block, **attributes)


ENTRIES = {
    "AveragePool": Entry(_pool, SINGLE, IMAGES, takes_empty=False, weight=4),
    "Col2Im": Entry(_col2im, ("float32",), (4,), takes_empty=False),
    "Conv": Entry(_conv, SINGLE, IMAGES, takes_empty=False, weight=4),
    "ConvTranspose": Entry(_conv_transpose, SINGLE, IMAGES, takes_empty=False, weight=3),
    "GlobalAveragePool": Entry(plain, SINGLE, IMAGES, takes_empty=False),
    "GlobalLpPool": Entry(_global_lp_pool, SINGLE, IMAGES, takes_empty=False),
    "GlobalMaxPool": Entry(plain, SINGLE, IMAGES, takes_empty=False),
    "LpPool": Entry(_pool, SINGLE, IMAGES, takes_empty=False, weight=2),
    "MaxUnpool": Entry(_max_unpool, ("float32",), IMAGES, takes_empty=False),
    "MaxPool": Entry(_pool, (*FLOATS, "int8", "uint8"), IMAGES, takes_empty=False, weight=4),
}
