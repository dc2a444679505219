"""Float operators between DequantizeLinear and QuantizeLinear, and products of integers that are scaled."""

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.activations import clip
from onnx_matrix.generator.patterns.convolutions import pool, window
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import apply, cast
from onnx_matrix.generator.tensor import Shape, Tensor, require
from onnx_matrix.record import Record

# No ratio of these is a short fraction, so no result lies on a tie, which a kernel may round either way.
_SCALES = (0.0371, 0.0533, 0.1129, 0.0191)
_MOVING = ("Reshape", "Transpose", "Slice", "Gather", "Squeeze", "Unsqueeze", "Flatten", "Expand", "Tile")
_OTHER_MOVING = ("Split", "Pad", "DepthToSpace", "Resize", "GatherElements", "Identity")
_SELECTING = ("ReduceMax", "ReduceMin", "TopK", "ArgMax", "Abs", "Neg", "Relu")
_COMPUTING = ("LeakyRelu", "Sigmoid", "Tanh", "GlobalAveragePool", "ReduceMean")
# Without VNNI, x86 adds two products of bytes in 16 bits. Quantisers keep weights this small for that reason.
_LARGEST_WEIGHT = 63


class Grid(Record):
    """The values that a quantised tensor can have."""

    dtype: str
    scale: Tensor
    zero_point: Tensor | None
    axis: int | None = None


def quantised_move(graph: Builder, near: NearMiss) -> Tensor:
    """An operator that moves or picks elements, which can then stay integers."""
    grid = _grid(graph, near, _integer_type(graph, near))
    x = _dequantised(graph, near.shape(2, 3, 4, 4), grid)
    for _ in range(graph.choice([1, 1, 2])):
        require(x.is_float and x.size, "there is nothing to quantise")
        if x.rank > 2 and graph.chance(0.2):
            x = pool(graph, near, "MaxPool", x)
        else:
            x = apply(graph, graph.choice(graph.choice([_MOVING, _MOVING, _OTHER_MOVING, _SELECTING])), x)
    if not x.is_float or graph.chance(0.2):
        return x
    return _requantised(graph, x, _like(graph, near, grid))


def quantised_along_axis(graph: Builder, near: NearMiss) -> Tensor:
    """A scale for each index of an axis, beside operators that move that axis."""
    shape = near.shape(2, 3, 4)
    require(all(shape), "there is nothing to quantise")
    dtype = _integer_type(graph, near)
    x = _dequantised(graph, shape, _grid_along(graph, near, dtype, shape, graph.axis(len(shape))), fed=0.6)
    if not graph.inputs:
        x = graph.node("Transpose", x, perm=graph.permutation(x.rank))
        x = graph.node("Add", x, graph.operand(x.dtype, x.shape))
    for _ in range(graph.integer(1, 2)):
        x = apply(graph, graph.choice(["Transpose", graph.choice(_MOVING)]), x)
    if not (x.rank and x.size) or graph.chance(0.4):
        return x
    return _requantised(graph, x, _grid_along(graph, near, dtype, x.shape, graph.axis(x.rank)))


def quantised_result(graph: Builder, near: NearMiss) -> Tensor:
    """A bound or a move before a QuantizeLinear, which can absorb the one and pass the other."""
    x = graph.operand("float32", near.shape(1, 2, 4), -8, 8)
    before = graph.choice(["Relu", "Clip", "Clip", "Clip", "move"])
    if before == "move":
        x = apply(graph, graph.choice(_MOVING), x)
    elif before == "Clip":
        x = clip(graph, near, x)
    else:
        x = graph.node("Relu", x)
    dtype = _integer_type(graph, near)
    lowest = np.iinfo(dtype).min
    if x.rank and x.size and near.departs("axis"):
        return _requantised(graph, x, _grid_along(graph, near, dtype, x.shape, graph.axis(x.rank)))
    # With the small scales, the type's range lies within a Clip's usual bounds.
    scale = near.constant(graph.choice([0.0233, 0.0233, 0.0037, *_SCALES]), "float32")
    zero_point = near.pick("constant", lowest, lowest + 9, 0)
    is_left_out = dtype == "uint8" and near.departs("attribute")
    return _requantised(
        graph, x, Grid(dtype, scale, None if is_left_out else near.constant(zero_point, dtype))
    )


def quantised_function(graph: Builder, near: NearMiss) -> Tensor:
    """A function or a pool that has an integer kernel."""
    grid = _grid(graph, near, _integer_type(graph, near))
    x = _dequantised(graph, near.shape(3, 4, 4), grid)
    if graph.chance(0.4):
        y = pool(graph, near, "AveragePool", x)
    else:
        y = apply(graph, graph.choice(_COMPUTING), x)
    return _requantised(graph, y, _grid(graph, near, near.pick("type", grid.dtype, "uint8", "int8"), 0.0157))


def quantised_join(graph: Builder, near: NearMiss) -> Tensor:
    """A sum, a product, a choice or a concatenation of quantised tensors."""
    grid = _grid(graph, near, _integer_type(graph, near))
    shape = near.shape(1, 2, 4, lowest_rank=0)
    left = _dequantised(graph, shape, grid)
    operator = graph.choice(["Add", "Mul", "Concat", "Where", "Max"])
    right_shape = shape if operator == "Concat" else near.broadcast(left, shape)
    if near.departs("operator", 0.4):
        right = graph.constant(graph.array("float32", right_shape))
    else:
        right = _dequantised(graph, right_shape, _like(graph, near, grid), fed=0.6)
    if operator == "Concat":
        y = graph.node("Concat", left, right, axis=near.axis(0, left.rank))
    elif operator == "Where":
        y = graph.node("Where", graph.input(graph.array("bool", near.broadcast(left, shape))), left, right)
    else:
        y = near.binary(operator, left, right)
    return _requantised(graph, y, graph.choice([grid, _grid(graph, near, grid.dtype, 0.0877)]))


def quantised_product(graph: Builder, near: NearMiss) -> Tensor:
    """A MatMul or a Gemm of quantised tensors, whose result may stay a float."""
    # With no kernel for 16 bits, ONNX Runtime makes a MatMulNBits, which rounds its operand on purpose.
    grid = _grid(graph, near, graph.choice(["uint8", "int8"]))
    is_gemm = graph.chance(0.5)
    shape = near.shape(2, lowest_rank=2)[-2:] if is_gemm else near.shape(2, 3)
    if near.departs("axis", 0.3):
        grid = _grid_along(graph, near, grid.dtype, shape, graph.axis(len(shape)))
    x = _dequantised(graph, shape, grid)
    columns = graph.choice([shape[-1], graph.integer(1, 4)])
    is_transposed = is_gemm and graph.chance(0.5)
    stored = (columns, shape[-1]) if is_transposed else (shape[-1], columns)
    w, w_grid = _weights(graph, near, grid.dtype, stored, 0 if is_transposed else 1)
    if is_gemm:
        factors = {name: near.pick("attribute", None, 0.5, 2.0) for name in ("alpha", "beta")}
        bias = _bias(graph, near, grid, w_grid, columns)
        y = graph.node("Gemm", x, w, bias, transB=int(is_transposed), **factors)
    else:
        y = graph.node("MatMul", x, w)
    return y if graph.chance(0.3) else _requantised(graph, y, _grid(graph, near, grid.dtype, 0.2113))


def quantised_conv(graph: Builder, near: NearMiss) -> Tensor:
    """A convolution of quantised tensors, perhaps with a bound or a pool that stays in its layout."""
    grid = _grid(graph, near, _integer_type(graph, near))
    channels = graph.choice([1, 2, 3, 16])
    lengths = [graph.integer(2, 3) for _ in range(near.pick("shape", 2, 1, 3))]
    x = _dequantised(graph, (graph.choice([1, 1, 2]), channels, *lengths), grid)
    group = graph.choice([1, channels])
    maps = graph.choice([channels, 2 * group])
    settings = window(graph, near, x)
    w, w_grid = _weights(graph, near, grid.dtype, (maps, channels // group, *settings["kernel_shape"]), 0)
    y = graph.node("Conv", x, w, _bias(graph, near, grid, w_grid, maps), group=group, **settings)
    if graph.chance(0.2):
        y = graph.node("Relu", y)
    y_grid = _grid(graph, near, grid.dtype, 0.2113)
    y = _quantise(graph, y, y_grid)
    if graph.chance(0.6):
        return y
    pooled = pool(graph, near, graph.choice(["MaxPool", "AveragePool"]), _dequantise(graph, y, y_grid))
    return _requantised(
        graph, pooled, _grid(graph, near, grid.dtype, 0.1733) if graph.chance(0.5) else y_grid
    )


def quantised_twice(graph: Builder, near: NearMiss) -> Tensor:
    """Pairs of QuantizeLinear and DequantizeLinear in a row, on one grid."""
    x = graph.operand("float32", near.shape(1, 2, 3, lowest_rank=0))
    dtype = _integer_type(graph, near)
    if x.rank and x.size and near.departs("axis"):
        grid = _grid_along(graph, near, dtype, x.shape, graph.axis(x.rank))
    else:
        grid = _grid(graph, near, dtype)
    x = _dequantise(graph, _quantise(graph, x, grid), grid)
    if graph.chance(0.4):
        x = graph.node("Transpose", x, perm=graph.permutation(x.rank))
    # Two different grids are merged into a third on purpose, so only the last reader's may differ.
    return _dequantise(
        graph, _quantise(graph, x, grid), _like(graph, near, grid) if graph.chance(0.3) else grid
    )


def integer_product(graph: Builder, near: NearMiss) -> Tensor:
    """A MatMulInteger whose result is cast and scaled, perhaps after a DynamicQuantizeLinear."""
    shape = near.shape(2, 3)
    require(all(shape), "an empty tensor has no range")
    zero_point: Tensor | None
    if graph.chance(0.5):
        x, scale, zero_point = graph.nodes("DynamicQuantizeLinear", 3, graph.operand("float32", shape))
    else:
        x = graph.input(graph.array("uint8", shape, 0, 255))
        scale = graph.input(graph.array("float32", near.broadcast(x, ()), 0.01, 0.1))
        zero_point = graph.input(graph.integer(0, 200), "uint8")
    columns = graph.choice([shape[-1], shape[0], graph.integer(1, 4)])
    dtype = graph.choice(["int8", "uint8"])
    w = near.constant(graph.array(dtype, (shape[-1], columns), -_LARGEST_WEIGHT, _LARGEST_WEIGHT), dtype)
    per_column = graph.choice([(), (columns,)])
    w_zero_point = graph.maybe(near.constant(graph.array(dtype, per_column, -9, 9), dtype), 0.8)
    product = graph.node("MatMulInteger", x, w, near.pick("attribute", zero_point, None), w_zero_point)
    y = cast(graph, product, "float32")
    w_scale = near.weights(y, near.broadcast(y, per_column), 0.01, 0.1)
    y = near.binary("Mul", y, near.binary("Mul", scale, w_scale))
    return near.binary("Add", y, near.bias(y)) if graph.chance(0.5) else y


def _integer_type(graph: Builder, near: NearMiss) -> str:
    if graph.opset >= 21 and near.departs("type"):
        return graph.choice(["uint16", "int16"])
    return graph.choice(["uint8", "int8"])


def _grid(graph: Builder, near: NearMiss, dtype: str, scale: float | None = None) -> Grid:
    """Add a scale and a zero point for a whole tensor."""
    size = near.constant(scale or graph.choice(_SCALES), "float32")
    if dtype == "uint8" and near.departs("attribute", 0.3):
        return Grid(dtype, size, None)
    middle = 128 if dtype.startswith("uint") else 0
    return Grid(dtype, size, near.constant(middle + graph.choice([0, 0, -128, -21, 13]), dtype))


def _grid_along(graph: Builder, near: NearMiss, dtype: str, shape: Shape, axis: int) -> Grid:
    """Add a scale and a zero point for each index of an axis."""
    graph.need_opset(13)
    scales = near.constant(graph.among(_SCALES, "float32", [shape[axis]]), "float32")
    spread = graph.choice([0, 0, 9])
    return Grid(dtype, scales, near.constant(graph.array(dtype, [shape[axis]], -spread, spread), dtype), axis)


def _like(graph: Builder, near: NearMiss, grid: Grid) -> Grid:
    """Return the same grid, or else another."""
    return _grid(graph, near, grid.dtype) if near.departs("constant") else grid


def _quantise(graph: Builder, x: Tensor, grid: Grid) -> Tensor:
    return graph.node("QuantizeLinear", x, grid.scale, grid.zero_point, axis=grid.axis)


def _dequantise(graph: Builder, x: Tensor, grid: Grid) -> Tensor:
    return graph.node("DequantizeLinear", x, grid.scale, grid.zero_point, axis=grid.axis)


def _dequantised(graph: Builder, shape: Shape, grid: Grid, fed: float = 1) -> Tensor:
    """Add integers on a grid, and return them as floats."""
    middle = 128 if grid.dtype.startswith("uint") else 0
    integers = graph.parameter(graph.array(grid.dtype, shape, middle - 60, middle + 60), fed=fed)
    if fed == 1 and graph.chance(0.3):
        # Some optimizers start from a whole pair.
        floats = graph.input(graph.array("float32", shape, -2, 2))
        integers = _quantise(graph, floats, grid)
    return _dequantise(graph, integers, grid)


def _requantised(graph: Builder, x: Tensor, grid: Grid) -> Tensor:
    """Return a tensor on a grid, as integers or as floats."""
    integers = _quantise(graph, x, grid)
    return _dequantise(graph, integers, grid) if graph.chance(0.5) else integers


def _weights(graph: Builder, near: NearMiss, data_type: str, shape: Shape, axis: int) -> tuple[Tensor, Grid]:
    """Add quantised weights, with one scale or with one for each output channel along the axis."""
    dtype = graph.choice(["int8", "uint8"]) if data_type == "uint8" else "int8"
    if graph.opset >= 13 and graph.chance(0.5):
        grid = _grid_along(graph, near, dtype, shape, near.axis(axis, len(shape)))
    else:
        zero_point = near.constant(graph.choice([0, 0, 5]), dtype)
        grid = Grid(dtype, near.constant(0.0191, "float32"), zero_point)
    integers = near.constant(graph.array(dtype, shape, -_LARGEST_WEIGHT, _LARGEST_WEIGHT), dtype)
    return _dequantise(graph, integers, grid), grid


def _bias(graph: Builder, near: NearMiss, x: Grid, w: Grid, length: int) -> Tensor | None:
    """Add a bias whose scale is the product of the operands' scales or a multiple, or floats, or none."""
    if graph.chance(0.3) or x.scale.rank or w.scale.size not in (1, length):
        return None
    product = x.scale.array * w.scale.array
    steps = graph.array("int32", [length], -999, 999)
    if near.departs("type", 0.4):
        # A runtime may round a bias in floats to that scale on purpose, which must change nothing.
        return graph.constant(steps * product, "float32")
    scale = graph.constant(product * near.pick("constant", 1, 4), "float32")
    integers = near.constant(steps, "int32")
    return graph.node("DequantizeLinear", integers, scale, axis=0 if scale.rank else None)
