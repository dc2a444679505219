"""Operators that treat each element alone."""

from collections.abc import Callable

from onnx import helper

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import (
    COMMON,
    SINGLE,
    WITH_BYTES,
    Entry,
    plain,
    second_operand,
    values_for,
)
from onnx_matrix.generator.sample import CASTABLE, FLOATS, INTEGERS, NUMBERS, SIGNED
from onnx_matrix.generator.tensor import Tensor, as_type


def _with_factors(**choices: tuple[float, ...]) -> Callable[[Builder, str, Tensor], None]:
    """Return an entry's function for one operand, with each attribute left out or among its choices."""

    def add(graph: Builder, operator: str, x: Tensor) -> None:
        graph.node(operator, x, **{name: graph.option(*values) for name, values in choices.items()})

    return add


def _binary(graph: Builder, operator: str, x: Tensor) -> None:
    other = second_operand(graph, operator, x, graph.partner(x.shape))
    graph.node(operator, *graph.choice([(x, other), (x, other), (other, x)]))


def _variadic(graph: Builder, operator: str, x: Tensor) -> None:
    count = graph.choice([0, 1, 1, 1, 2, 3])
    operands = [x, *(second_operand(graph, operator, x, graph.partner(x.shape)) for _ in range(count))]
    graph.random.shuffle(operands)
    graph.node(operator, *operands)


def _divisor(graph: Builder, operator: str, x: Tensor) -> Tensor:
    values = values_for(graph, operator, x.dtype, graph.partner(x.shape), (-7, 7))
    values[values == 0] = 3
    return graph.parameter(values, fed=0.5)


def _div(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, _divisor(graph, operator, x))


def _mod(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, _divisor(graph, operator, x), fmod=1 if x.is_float else graph.option(0))


def _pow(graph: Builder, operator: str, x: Tensor) -> None:
    dtype = graph.dtype(COMMON) if graph.opset >= 12 and graph.chance(0.4) else x.dtype
    exponents: list[float] = [0, 1, 2, 2, 3, 4, 7]
    if x.is_float and not dtype.startswith("uint"):
        exponents += [-1, -2]
    if x.is_float and dtype in FLOATS and (x.array >= 0).all():
        exponents += [0.5, 0.5, -0.5, 1.5]
    graph.node(operator, x, graph.parameter(graph.among(exponents, dtype, graph.partner(x.shape))))


def _shift(graph: Builder, operator: str, x: Tensor) -> None:
    amounts = graph.array(x.dtype, graph.partner(x.shape), 0, 8 * x.array.itemsize - 1)
    graph.node(operator, x, graph.parameter(amounts), direction=graph.choice(["LEFT", "RIGHT"]))


def _prelu(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, graph.parameter(graph.array(x.dtype, graph.narrower(x.shape), -2, 2)))


def _clip(graph: Builder, operator: str, x: Tensor) -> None:
    bounds = values_for(graph, operator, x.dtype, (2,))
    # A minimum above the maximum is specified from opset 13 on.
    if graph.opset < 13 or graph.chance(0.9):
        bounds.sort()
    low, high = bounds.tolist() if graph.opset < 11 else [graph.parameter(bound) for bound in bounds]
    graph.node(operator, x, min=graph.maybe(low, 0.75), max=graph.maybe(high, 0.75))


def _where(graph: Builder, operator: str, x: Tensor) -> None:
    condition = graph.parameter(graph.array("bool", graph.partner(x.shape)), fed=0.6)
    other = second_operand(graph, operator, x, graph.narrower(x.shape))
    graph.node(operator, condition, *graph.choice([(x, other), (other, x)]))


def _cast(graph: Builder, operator: str, x: Tensor) -> None:
    example = as_type([0], graph.dtype(CASTABLE) if graph.chance(0.5) else graph.choice(CASTABLE))
    if operator == "CastLike":
        graph.node(operator, x, graph.parameter(example))
    else:
        graph.node(operator, x, to=helper.np_dtype_to_tensor_dtype(example.dtype))


def _is_inf(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, detect_negative=graph.option(0, 1), detect_positive=graph.option(0, 1))


def _gelu(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, approximate=graph.option("none", "tanh"))


def _dropout(graph: Builder, operator: str, x: Tensor) -> None:
    # Before opset 12, nothing says what the mask holds outside training.
    count = graph.integer(1, 2) if graph.opset >= 12 else 1
    graph.nodes(operator, count, x, ratio=graph.option(0.0, 0.5))


ENTRIES = {
    "Abs": Entry(plain, NUMBERS),
    "Acos": Entry(plain, SINGLE, span=(-1, 1)),
    "Acosh": Entry(plain, SINGLE, span=(1, 9)),
    "Add": Entry(_binary, COMMON, weight=3),
    "And": Entry(_binary, ("bool",)),
    "Asin": Entry(plain, SINGLE, span=(-1, 1)),
    "Asinh": Entry(plain, SINGLE),
    "Atan": Entry(plain, SINGLE),
    "Atanh": Entry(plain, SINGLE, span=(-0.95, 0.95)),
    "BitShift": Entry(_shift, ("uint8", "uint32", "uint64"), span=(0, 255)),
    "BitwiseAnd": Entry(_binary, INTEGERS),
    "BitwiseNot": Entry(plain, INTEGERS),
    "BitwiseOr": Entry(_binary, INTEGERS),
    "BitwiseXor": Entry(_binary, INTEGERS),
    "Cast": Entry(_cast, CASTABLE, weight=4),
    "CastLike": Entry(_cast, CASTABLE),
    "Ceil": Entry(plain, SINGLE),
    "Celu": Entry(_with_factors(alpha=(0.5, 2.0)), ("float32",)),
    "Clip": Entry(_clip, (*WITH_BYTES, "uint32", "uint64"), weight=3),
    "Cos": Entry(plain, SINGLE),
    "Cosh": Entry(plain, SINGLE),
    "Div": Entry(_div, COMMON, weight=2),
    "Dropout": Entry(_dropout),
    "Elu": Entry(_with_factors(alpha=(0.5, 2.0, -1.0)), SINGLE),
    "Equal": Entry(_binary, (*COMMON, "bool", "string")),
    "Erf": Entry(plain, SINGLE),
    "Exp": Entry(plain),
    "Floor": Entry(plain, SINGLE),
    "Gelu": Entry(_gelu, SINGLE),
    "Greater": Entry(_binary, COMMON),
    "GreaterOrEqual": Entry(_binary, COMMON),
    "HardSigmoid": Entry(_with_factors(alpha=(0.5, 1 / 6, -0.25), beta=(0.0, 0.6)), SINGLE),
    "HardSwish": Entry(plain, SINGLE),
    "Identity": Entry(plain, (*CASTABLE, "string")),
    "IsInf": Entry(_is_inf),
    "IsNaN": Entry(plain),
    "LeakyRelu": Entry(_with_factors(alpha=(0.0, 0.2, 2.0, -0.5)), SINGLE),
    "Less": Entry(_binary, COMMON),
    "LessOrEqual": Entry(_binary, COMMON),
    "Log": Entry(plain, span=(0, 9)),
    "Max": Entry(_variadic, (*COMMON, "uint32", "uint64"), weight=2),
    "Mean": Entry(_variadic, SINGLE),
    "Min": Entry(_variadic, (*COMMON, "uint32", "uint64"), weight=2),
    "Mish": Entry(plain, SINGLE),
    "Mod": Entry(_mod, NUMBERS, span=(-20, 20), weight=2),
    "Mul": Entry(_binary, COMMON, weight=3),
    "Neg": Entry(plain, (*COMMON, "int8")),
    "Not": Entry(plain, ("bool",)),
    "Or": Entry(_binary, ("bool",)),
    "Pow": Entry(_pow, COMMON, weight=2),
    "PRelu": Entry(_prelu, SINGLE),
    "Reciprocal": Entry(plain),
    "Relu": Entry(plain, (*FLOATS, "int8", "int32"), weight=2),
    "Round": Entry(plain),
    "Selu": Entry(_with_factors(alpha=(0.5, 2.0), gamma=(0.5, 3.0)), SINGLE),
    "Shrink": Entry(_with_factors(bias=(0.5, -1.0), lambd=(0.0, 1.5)), SINGLE),
    "Sigmoid": Entry(plain),
    "Sign": Entry(plain, (*FLOATS, *SIGNED, "uint8", "uint64")),
    "Sin": Entry(plain),
    "Sinh": Entry(plain, SINGLE),
    "Softplus": Entry(plain, SINGLE),
    "Softsign": Entry(plain, SINGLE),
    "Sqrt": Entry(plain, span=(0, 9)),
    "StringConcat": Entry(_binary, ("string",)),
    "Sub": Entry(_binary, COMMON, weight=2),
    "Sum": Entry(_variadic),
    "Swish": Entry(_with_factors(alpha=(0.5, 2.0)), SINGLE),
    "Tan": Entry(plain, SINGLE, span=(-1.3, 1.3)),
    "Tanh": Entry(plain),
    "ThresholdedRelu": Entry(_with_factors(alpha=(0.0, 0.5, -1.0)), SINGLE),
    "Where": Entry(_where, (*COMMON, "uint8", "string"), weight=2),
    "Xor": Entry(_binary, ("bool",)),
}
