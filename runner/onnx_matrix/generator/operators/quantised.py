"""Operators that make, read or multiply quantised tensors."""

from collections.abc import Sequence

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.algebra import right_factor_shape
from onnx_matrix.generator.operators.entry import IMAGES, MATRICES, SINGLE, Entry, with_length
from onnx_matrix.generator.operators.windows import filter_shape, placement
from onnx_matrix.generator.tensor import Shape, Tensor, require

_BYTES = ("uint8", "int8")
_WHOLE_BYTE = (-128, 255)


def _scale(graph: Builder, dtype: str, shape: Shape, sizes: Sequence[float] = ()) -> Tensor:
    sizes = sizes or graph.choice([(0.5, 0.25, 2.0, 2.0**-6), (0.0371, 0.113, 0.0093)])
    return graph.parameter(graph.among(sizes, dtype, shape), fed=0.15)


def _zero_point(graph: Builder, dtype: str, shape: Shape = ()) -> Tensor:
    low, high = graph.choice([(0, 0), (-9, 9), _WHOLE_BYTE])
    return graph.parameter(graph.array(dtype, shape, low, high), fed=0.15)


def _granularity(graph: Builder, x: Tensor) -> tuple[Shape, dict[str, int]]:
    """Return the shape of a scale for the tensor, an axis or blocks, and the attributes that say which."""
    if graph.opset < 13 or not x.rank or not x.size or graph.chance(0.5):
        return (), {}
    axis = graph.axis(x.rank)
    length = x.shape[axis]
    if graph.opset < 21 or length < 3 or graph.chance(0.5):
        return (length,), {"axis": axis}
    size = graph.integer(2, length - 1)
    return with_length(x.shape, axis, -(-length // size)), {"axis": axis, "block_size": size}


def _quantize(graph: Builder, operator: str, x: Tensor) -> None:
    require(x.is_float)
    shape, attributes = _granularity(graph, x)
    dtype = graph.choice([*_BYTES, "int16", "uint16"] if graph.opset >= 21 else _BYTES)
    zero_point = _zero_point(graph, dtype, shape) if graph.chance(0.8) else None
    graph.node(operator, x, _scale(graph, x.dtype, shape), zero_point, **attributes)


def _dequantize(graph: Builder, operator: str, x: Tensor) -> None:
    shape, attributes = _granularity(graph, x)
    zero_point = _zero_point(graph, x.dtype, shape) if x.dtype != "int32" and graph.chance(0.8) else None
    dtype = graph.dtype(SINGLE) if graph.opset >= 19 else "float32"
    graph.node(operator, x, _scale(graph, dtype, shape), zero_point, **attributes)


def _dynamic_quantize(graph: Builder, operator: str, x: Tensor) -> None:
    require(x.array.any(), "a scale of zero")
    graph.nodes(operator, 3, x)


def _integer_weights(graph: Builder, x: Tensor, shape: Shape) -> Tensor:
    dtype = "int8" if x.dtype == "int8" else graph.choice(_BYTES)
    return graph.parameter(graph.array(dtype, shape, *graph.choice([(-9, 9), _WHOLE_BYTE])))


def _matmul_integer(graph: Builder, operator: str, x: Tensor) -> None:
    b = _integer_weights(graph, x, right_factor_shape(graph, x))
    for_columns = b.shape[-1:] if b.rank == 2 and graph.chance(0.3) else ()
    zero_points = [_zero_point(graph, x.dtype), _zero_point(graph, b.dtype, for_columns)]
    graph.node(operator, x, b, *(graph.maybe(point, 0.7) for point in zero_points))


def _conv_integer(graph: Builder, operator: str, x: Tensor) -> None:
    attributes = placement(graph, x)
    w = _integer_weights(graph, x, filter_shape(graph, x, attributes))
    zero_points = [graph.maybe(_zero_point(graph, tensor.dtype), 0.7) for tensor in (x, w)]
    graph.node(operator, x, w, *zero_points, **attributes)


def _linear_operands(graph: Builder, x: Tensor, w: Tensor, w_scales: Shape) -> list[Tensor]:
    """Return the operands of a QLinear product, with scales that spread its result over the type."""
    for_x = [x, _scale(graph, "float32", (), (0.0371, 0.113)), _zero_point(graph, x.dtype)]
    # A zero point has the shape of its scale. Runtimes take only one that is the same for every channel.
    w_zero_point = graph.constant(np.full(w_scales, _zero_point(graph, w.dtype).array))
    for_w = [w, _scale(graph, "float32", w_scales, (0.0213, 0.0093)), w_zero_point]
    for_y = [_scale(graph, "float32", (), (0.0517, 0.311)), _zero_point(graph, x.dtype)]
    return for_x + for_w + for_y


def _linear_matmul(graph: Builder, operator: str, x: Tensor) -> None:
    b = _integer_weights(graph, x, right_factor_shape(graph, x))
    graph.node(operator, *_linear_operands(graph, x, b, ()))


def _linear_conv(graph: Builder, operator: str, x: Tensor) -> None:
    attributes = placement(graph, x)
    w = _integer_weights(graph, x, filter_shape(graph, x, attributes))
    bias = graph.parameter(graph.array("int32", w.shape[:1], -999, 999)) if graph.chance(0.5) else None
    w_scales = graph.choice([(), w.shape[:1]])
    graph.node(operator, *_linear_operands(graph, x, w, w_scales), bias, **attributes)


ENTRIES = {
    "ConvInteger": Entry(_conv_integer, ("uint8",), IMAGES, _WHOLE_BYTE, takes_empty=False),
    "DequantizeLinear": Entry(_dequantize, (*_BYTES, "int16", "uint16", "int32"), span=_WHOLE_BYTE, weight=2),
    "DynamicQuantizeLinear": Entry(_dynamic_quantize, ("float32",), takes_empty=False),
    "MatMulInteger": Entry(_matmul_integer, _BYTES, MATRICES, _WHOLE_BYTE, takes_empty=False),
    "QLinearConv": Entry(_linear_conv, _BYTES, IMAGES, _WHOLE_BYTE, takes_empty=False),
    "QLinearMatMul": Entry(_linear_matmul, _BYTES, MATRICES, _WHOLE_BYTE, takes_empty=False),
    "QuantizeLinear": Entry(_quantize, SINGLE, weight=2),
}
