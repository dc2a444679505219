"""MatMul and Gemm, with the nodes that fold into them."""

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import COMMON
from onnx_matrix.generator.patterns.activations import activation
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import cast
from onnx_matrix.generator.sample import FLOATS
from onnx_matrix.generator.tensor import Shape, Tensor


def matmul_add(graph: Builder, near: NearMiss) -> Tensor:
    """A product with a bias, and perhaps an activation."""
    left, right = _factors(graph, near)
    y = graph.node("MatMul", left, right)
    if graph.chance(0.2):
        y = graph.node("Reshape", y, shape=graph.choice([[-1], [1, *y.shape], list(y.shape[::-1])]))
    if graph.chance(0.7):
        y = near.binary("Add", y, near.bias(y))
    else:
        y = near.binary("Add", y, graph.operand(y.dtype, graph.partner(y.shape)))
    return activation(graph, near, y) if graph.chance(0.4) else y


def matmul_scale(graph: Builder, near: NearMiss) -> Tensor:
    """A product whose operands or result are multiplied or divided by a number."""

    def scaled(x: Tensor) -> Tensor:
        return near.with_scalar(graph.choice(["Mul", "Div"]), x, graph.choice([2, 3, 0.5, -4]))

    left, right = _factors(graph, near)
    places = graph.choice([["left"], ["right"], ["result"], ["result"], ["left", "right", "result"]])
    if "left" in places:
        left = scaled(left)
    if "right" in places:
        right = scaled(right)
    y = graph.node("MatMul", left, right)
    return scaled(y) if "result" in places else y


def matmul_transpose(graph: Builder, near: NearMiss) -> Tensor:
    """A product of transposed operands, perhaps with a Cast between."""
    dtype = near.dtype(COMMON)
    shapes = _factor_shapes(graph, near)
    sides = graph.choice([[0], [1], [0, 1]])
    operands = []
    for side, shape in enumerate(shapes):
        if side in sides:
            operands.append(_transposed(graph, near, dtype, shape))
        else:
            operands.append(graph.parameter(graph.array(dtype, shape), fed=0.6))
    y = graph.node("MatMul", *operands)
    return near.with_scalar("Mul", y, 2) if graph.chance(0.2) else y


def gemm_transpose(graph: Builder, near: NearMiss) -> Tensor:
    """A Gemm with a Transpose before it or after it."""
    sides = graph.choice([[0], [1], [0, 1], [], []])
    y = _gemm(graph, near, sides)
    if not sides or graph.chance(0.2):
        return graph.node("Transpose", y, perm=near.order([1, 0]))
    return y


def gemm_sum(graph: Builder, near: NearMiss) -> Tensor:
    """A Gemm with a further term, a factor or an activation after it."""
    y = _gemm(graph, near, [])
    follower = graph.choice(["Sum", "Sum", "Add", "Mul", "activation", "activation"])
    if follower == "activation":
        return activation(graph, near, y)
    if follower != "Sum":
        return near.binary(follower, y, near.bias(y))
    terms = [y, graph.operand(y.dtype, near.broadcast(y, graph.narrower(y.shape)))]
    terms += near.pick("operator", [], terms[:1], terms[1:])
    return graph.node("Sum", *near.pick("order", terms, terms[::-1]))


def sibling_products(graph: Builder, near: NearMiss) -> Tensor:
    """Products of one tensor side by side, which may merge, or share weights that are packed once."""
    x = near.operand(2, 2, 3)
    width = x.shape[-1]
    shared = near.weights(x, (width, width), -1, 1)
    results = []
    for _ in range(graph.integer(2, 3)):
        w = graph.choice([shared, near.weights(x, near.pick("shape", (width, width), (width, 1)), -1, 1)])
        if x.rank == 2 and graph.opset >= 11 and graph.chance(0.4):
            y = graph.node("Gemm", x, w, transB=near.pick("attribute", 0, 1))
        else:
            y = graph.node("MatMul", x, w)
        results.append(near.binary("Add", y, near.bias(y)) if graph.chance(0.6) else y)
    return graph.node("Concat", *results, axis=near.axis(-1, x.rank))


def _factor_shapes(graph: Builder, near: NearMiss) -> tuple[Shape, Shape]:
    """Return the shapes of two matrices, or of batches of them. Either may depart to a vector."""
    left = near.shape(2, 2, 3, 4)
    inner = left[-1]
    matrix = (inner, graph.choice([inner, graph.integer(1, 5)]))
    right = graph.choice([(), left[:-2]]) + matrix
    return left, near.pick("shape", right, (inner,), (1, *right), (*graph.partner(left[:-2]), *matrix))


def _factors(graph: Builder, near: NearMiss) -> tuple[Tensor, Tensor]:
    dtype = near.dtype(COMMON)
    left, right = _factor_shapes(graph, near)
    return graph.operand(dtype, left), graph.parameter(graph.array(dtype, right, -2, 2), fed=0.4)


def _transposed(graph: Builder, near: NearMiss, dtype: str, shape: Shape) -> Tensor:
    """Add a Transpose whose result has this type and shape, perhaps after a Cast."""
    axes = list(range(len(shape)))
    last_two_swapped = axes[:-2] + axes[-2:][::-1]
    first_moved_back = axes[1:-1] + axes[:1] + axes[1:][-1:]
    rotated = axes[1:] + axes[:1]
    order = near.order(graph.choice([last_two_swapped, last_two_swapped, first_moved_back, rotated]))
    moved = order or axes[::-1]
    source = [shape[moved.index(axis)] for axis in axes]
    source_type = graph.choice([*FLOATS, "int32"]) if graph.chance(0.25) else dtype
    x = graph.node("Transpose", graph.input(graph.array(source_type, source)), perm=order)
    return x if source_type == dtype else cast(graph, x, dtype)


def _gemm(graph: Builder, near: NearMiss, transposed_sides: list[int]) -> Tensor:
    dtype = near.dtype()
    rows, inner, columns = (near.shape(3, lowest_rank=3))[:3]
    flags = [graph.option(0, 1), graph.option(0, 1)]
    operands = []
    for side, shape in enumerate([(rows, inner), (inner, columns)]):
        stored = shape[::-1] if flags[side] else shape
        if side in transposed_sides:
            operands.append(_transposed(graph, near, dtype, stored))
        else:
            operands.append(graph.parameter(graph.array(dtype, stored, -2, 2), fed=0.4 if side else 1))
    if graph.opset < 11 or graph.chance(0.4):
        operands.append(near.weights(operands[0], graph.narrower((rows, columns))))
    alpha = near.pick("attribute", None, 0.5, -2.0)
    beta = near.pick("attribute", None, 0.0, 0.5, -2.0)
    return graph.node("Gemm", *operands, transA=flags[0], transB=flags[1], alpha=alpha, beta=beta)
