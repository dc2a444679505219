"""Matrix products and normalisations."""

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import (
    COMMON,
    IMAGES,
    MATRICES,
    SINGLE,
    WITH_AXES,
    Entry,
    second_operand,
    weights,
)
from onnx_matrix.generator.sample import FLOATS
from onnx_matrix.generator.tensor import Shape, Tensor, require

_EPSILONS = (1e-3, 0.5)


def right_factor_shape(graph: Builder, x: Tensor) -> Shape:
    """Return a shape that MatMul can multiply the tensor by."""
    if graph.chance(0.15):
        return x.shape[-1:]
    batch = graph.partner(x.shape[:-2]) if graph.chance(0.5) else ()
    return (*batch, x.shape[-1], graph.length())


def _matmul(graph: Builder, operator: str, x: Tensor) -> None:
    if x.rank > 1 and graph.chance(0.25):
        shape = graph.choice([(), (graph.length(),)]) + x.shape[-2:-1]
        graph.node(operator, second_operand(graph, operator, x, shape), x)
    else:
        graph.node(operator, x, second_operand(graph, operator, x, right_factor_shape(graph, x)))


def _gemm(graph: Builder, operator: str, x: Tensor) -> None:
    transposes_a, transposes_b = graph.option(0, 1), graph.option(0, 1)
    rows, inner = x.shape[::-1] if transposes_a else x.shape
    columns = graph.length()
    b = weights(graph, x, (columns, inner) if transposes_b else (inner, columns))
    c = weights(graph, x, graph.narrower((rows, columns))) if graph.opset < 11 or graph.chance(0.7) else None
    factors = {name: graph.option(1.0, 0.5, -2.0, 0.0) for name in ("alpha", "beta") if x.is_float}
    graph.node(operator, x, b, c, transA=transposes_a, transB=transposes_b, **factors)


def _einsum(graph: Builder, operator: str, x: Tensor) -> None:
    lengths: dict[str, int] = {}
    first = ""
    for letter, length in zip("ijklm", x.shape, strict=False):
        alike = [known for known, size in lengths.items() if size == length]
        first += graph.choice(alike) if alike and graph.chance(0.25) else letter
        lengths[first[-1]] = length
    terms, operands = [first], [x]
    lengths |= {"a": graph.integer(1, 3), "b": graph.integer(1, 4)}
    for _ in range(graph.choice([0, 1, 1, 1, 2])):
        letters = graph.random.sample(sorted(lengths), graph.integer(1, 3))
        terms.append("".join(letters))
        operands.append(weights(graph, x, [lengths[letter] for letter in letters]))
    used = sorted(set("".join(terms)))
    result = "".join(graph.random.sample(used, graph.integer(0, len(used))))
    is_explicit = graph.chance(0.8)
    equation = ",".join(terms) + (f"->{result}" if is_explicit else "")
    can_elide = all(term.count("i") == 1 for term in terms) and ("i" in result or not is_explicit)
    if can_elide and graph.chance(0.4):
        equation = equation.replace("i", "...")
    graph.node(operator, *operands, equation=equation)


def _det(graph: Builder, operator: str, x: Tensor) -> None:
    size = graph.integer(1, 3)
    is_small_square = x.shape[-2] == x.shape[-1] <= 3
    graph.node(operator, x if is_small_square else graph.operand(x.dtype, (*x.shape[:-2], size, size)))


def _batch_normalization(graph: Builder, operator: str, x: Tensor) -> None:
    scale, bias, mean = (weights(graph, x, x.shape[1:2]) for _ in range(3))
    variance = weights(graph, x, x.shape[1:2], 0.25, 4)
    operands = (x, scale, bias, mean, variance)
    epsilon = graph.option(*_EPSILONS)
    if graph.opset >= 14 and graph.chance(0.15):
        graph.nodes(operator, 3, *operands, epsilon=epsilon, momentum=graph.option(0.5), training_mode=1)
    else:
        graph.node(operator, *operands, epsilon=epsilon)


def _channel_normalization(graph: Builder, operator: str, x: Tensor) -> None:
    channels = x.shape[1]
    groups = None
    if operator == "GroupNormalization":
        groups = graph.choice([count for count in range(1, channels + 1) if channels % count == 0])
    scale, bias = (weights(graph, x, [channels]) for _ in range(2))
    graph.node(operator, x, scale, bias, epsilon=graph.option(*_EPSILONS), num_groups=groups)


def _layer_normalization(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.maybe(graph.axis(x.rank), 0.7)
    normalised = x.shape[-1 if axis is None else axis :]
    shape = graph.narrower(normalised) if graph.chance(0.15) else normalised
    operands = [x, weights(graph, x, shape)]
    count = 1
    if operator == "LayerNormalization":
        count = graph.choice([1, 1, 1, 2, 3])
        if graph.chance(0.6):
            operands.append(weights(graph, x, shape))
    graph.nodes(operator, count, *operands, axis=axis, epsilon=graph.option(*_EPSILONS))


def _lp_normalization(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.axis(x.rank)
    require(graph.opset >= 22 or x.array.any(axis).all(), "a norm of zero, before opset 22 defined it")
    graph.node(operator, x, axis=axis, p=graph.option(1, 2))


def _mean_variance_normalization(graph: Builder, operator: str, x: Tensor) -> None:
    axes = sorted(axis % x.rank for axis in graph.axes(x.rank))
    require(np.abs(x.array).max(tuple(axes)).min() > 0.1, "values so small that a hidden epsilon counts")
    graph.node(operator, x, axes=axes)


def _lrn(graph: Builder, operator: str, x: Tensor) -> None:
    factors = {"alpha": graph.option(0.5, 2.0), "beta": graph.option(0.5, 1.0), "bias": graph.option(2.0)}
    graph.node(operator, x, size=graph.choice([1, 3, 3, 5]), **factors)


ENTRIES = {
    "BatchNormalization": Entry(_batch_normalization, FLOATS, (2, *IMAGES), takes_empty=False, weight=2),
    "Det": Entry(_det, ("float32",), (2, 3), takes_empty=False),
    "Einsum": Entry(_einsum, COMMON, (1, 2, 2, 3, 3, 4), weight=3),
    "Gemm": Entry(_gemm, FLOATS, (2,), weight=3),
    "GroupNormalization": Entry(_channel_normalization, SINGLE, IMAGES, takes_empty=False),
    "InstanceNormalization": Entry(_channel_normalization, SINGLE, IMAGES, takes_empty=False),
    "LayerNormalization": Entry(_layer_normalization, SINGLE, WITH_AXES, takes_empty=False, weight=2),
    "LpNormalization": Entry(_lp_normalization, FLOATS, WITH_AXES, takes_empty=False),
    "LRN": Entry(_lrn, SINGLE, (4,), takes_empty=False),
    "MatMul": Entry(_matmul, (*COMMON, "uint32", "uint64"), WITH_AXES, weight=4),
    "MeanVarianceNormalization": Entry(
        _mean_variance_normalization, ("float32",), MATRICES, takes_empty=False
    ),
    "RMSNormalization": Entry(_layer_normalization, SINGLE, WITH_AXES, takes_empty=False),
}
