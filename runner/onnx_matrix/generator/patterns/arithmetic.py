"""Arithmetic and logic that an algebraic identity simplifies, where the identity holds."""

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import COMMON
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.tensor import Tensor

_COMPARISONS = ("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual")
# Each second operator undoes or absorbs the first, for some operands.
_PAIRS = (
    ("Neg", "Neg"),
    ("Neg", "Abs"),
    ("Neg", "Relu"),
    ("Abs", "Relu"),
    ("Abs", "Sqrt"),
    ("Relu", "Relu"),
    ("Exp", "Log"),
    ("Reciprocal", "Reciprocal"),
    ("Floor", "Ceil"),
    ("Sign", "Abs"),
)


def reciprocal_product(graph: Builder, near: NearMiss) -> Tensor:
    """1 / x * y, which is y / x for floats."""
    x = graph.operand(_number_type(graph), near.shape(1, 2, lowest_rank=0), 1, 4)
    inverse = near.binary("Div", near.scalar(x, 1), x)
    return near.binary("Mul", inverse, graph.operand(x.dtype, near.broadcast(x, x.shape), -9, 9))


def linear_chain(graph: Builder, near: NearMiss) -> Tensor:
    """Sums, products and quotients with constants in a row, which regroup for floats."""
    x = graph.operand(_number_type(graph), near.shape(1, 2, 4, lowest_rank=0), -9, 9)
    for _ in range(graph.integer(2, 3)):
        operator = graph.choice(["Add", "Sub", "Mul", "Mul", "Div", "Div"])
        if graph.chance(0.6):
            x = near.with_scalar(operator, x, graph.choice([2, 3, -1, -2, 4]))
        else:
            x = near.binary(operator, x, near.bias(x, -1, 1, 4))
    return x


def powers(graph: Builder, near: NearMiss) -> Tensor:
    """A power with an exponent that has a cheaper form, perhaps under a root or in a quotient."""
    x = graph.operand(near.dtype(COMMON), near.shape(1, 2, lowest_rank=0), graph.choice([-4, 0.5]), 4)
    y = near.with_scalar("Pow", x, graph.choice([2, 2, 3, 0.5, -0.5, -1, -2, 0]))
    follower = graph.choice(["Pow", "Sqrt", "Div", "none"])
    if follower == "Pow":
        return near.with_scalar("Pow", y, graph.choice([0.5, 2, -1]))
    if follower == "Div":
        return near.binary("Div", near.again(x), y)
    return graph.node("Sqrt", y) if follower == "Sqrt" else y


def cancelling_pair(graph: Builder, near: NearMiss) -> Tensor:
    """A function and its inverse, or an operand that is added and taken away again."""
    x = graph.operand(_number_type(graph), near.shape(1, 2, lowest_rank=0))
    if graph.chance(0.5):
        first, second = graph.choice(_PAIRS)
        return graph.node(second, graph.node(first, x))
    first, second = graph.choice([("Add", "Sub"), ("Sub", "Add"), ("Mul", "Div"), ("Div", "Mul")])
    other = graph.parameter(graph.array(x.dtype, near.broadcast(x, x.shape), 1, 4), fed=0.5)
    return near.binary(second, near.binary(first, x, other), other)


def negated_condition(graph: Builder, near: NearMiss) -> Tensor:
    """A Not before a Where, or after a comparison."""
    x = near.operand(1, 2, 3, types=COMMON, lowest_rank=0)
    other = graph.parameter(graph.array(x.dtype, near.broadcast(x, x.shape)), fed=0.5)
    if graph.chance(0.5):
        condition = graph.input(graph.array("bool", near.broadcast(x, x.shape)))
    else:
        compared = graph.input(graph.edges(x.dtype, x.shape, [float("nan")]))
        condition = graph.node(graph.choice(_COMPARISONS), compared, other)
    for _ in range(graph.choice([1, 1, 2])):
        condition = graph.node("Not", condition)
    if graph.chance(0.3):
        graph.node("Where", condition, other, x)
    return graph.node("Where", condition, x, other)


def known_condition(graph: Builder, near: NearMiss) -> Tensor:
    """A Where, an And or an Or whose constant operand decides it."""
    operator = graph.choice(["Where", "Where", "And", "Or", "Xor"])
    shape = near.shape(1, 2, 3, lowest_rank=0)
    x = graph.operand(near.dtype(COMMON) if operator == "Where" else "bool", shape)
    truths = near.pick("constant", [graph.chance(0.5)], [True, False])
    condition = near.constant(graph.among(truths, "bool", graph.partner(shape)), "bool")
    if operator != "Where":
        return near.binary(operator, x, condition)
    choices = [x, graph.choice([x, graph.operand(x.dtype, graph.partner(shape))])]
    return graph.node("Where", condition, *graph.random.sample(choices, 2))


def expanded_operand(graph: Builder, near: NearMiss) -> Tensor:
    """An Expand before an operator that would broadcast anyway."""
    x = near.operand(2, 3, types=COMMON)
    small = graph.parameter(graph.array(x.dtype, graph.narrower(x.shape)), fed=0.6)
    if graph.chance(0.4):
        shape = graph.node("Shape", near.again(x))
    else:
        shape = near.constant(near.broadcast(x, x.shape), "int64")
    return near.binary(graph.choice(["Add", "Mul", "Max", "Less"]), x, graph.node("Expand", small, shape))


def _number_type(graph: Builder) -> str:
    """Return an integer type as often as a float one, since most identities hold for only one of them."""
    return graph.choice(["int32", "int64"]) if graph.chance(0.4) else graph.dtype()
