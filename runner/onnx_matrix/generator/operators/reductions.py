"""Operators that combine or rank the elements along axes."""

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import (
    COMMON,
    SINGLE,
    WITH_AXES,
    WITH_BYTES,
    Entry,
    axis_of,
    plain,
    setting,
)
from onnx_matrix.generator.sample import FLOATS
from onnx_matrix.generator.tensor import Tensor


def _reduce(graph: Builder, operator: str, x: Tensor) -> None:
    axes: list[int] | Tensor | None = None
    if x.rank and graph.chance(0.75):
        axes = graph.axes(x.rank) if graph.opset >= 11 else [graph.integer(0, x.rank - 1)]
    noop = None
    if graph.opset >= (13 if operator == "ReduceSum" else 18):
        # What the others do without reducing was specified long after their attribute was.
        if axes or operator in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"):
            noop = graph.option(0, 1)
        if axes or graph.chance(0.4):
            axes = setting(graph, axes or [])
    graph.node(operator, x, axes=axes, keepdims=graph.option(0, 0, 1), noop_with_empty_axes=noop)


def _arg_extreme(graph: Builder, operator: str, x: Tensor) -> None:
    graph.need_opset(12 if len(set(x.array.flat)) < x.size else 11)
    last = graph.option(0, 1) if graph.opset >= 12 else None
    axis = graph.maybe(graph.axis(x.rank), 0.8)
    graph.node(operator, x, axis=axis, keepdims=graph.option(0, 1), select_last_index=last)


def _along_axis(graph: Builder, operator: str, x: Tensor) -> None:
    graph.node(operator, x, axis=graph.maybe(axis_of(graph, x), 0.8 if x.rank > 1 else 1))


def _cumulative(graph: Builder, operator: str, x: Tensor) -> None:
    axis = setting(graph, graph.axis(x.rank), ("int32", "int64"))
    graph.node(operator, x, axis, exclusive=graph.option(0, 1), reverse=graph.option(0, 1))


def _top_k(graph: Builder, operator: str, x: Tensor) -> None:
    graph.need_opset(11)
    axis = graph.maybe(graph.axis(x.rank), 0.8)
    k = setting(graph, [graph.integer(1, x.shape[-1 if axis is None else axis])])
    graph.nodes(operator, 2, x, k, axis=axis, largest=graph.option(0, 1), sorted=graph.option(1))


def _unique(graph: Builder, operator: str, x: Tensor) -> None:
    axis = graph.maybe(graph.axis(x.rank))
    graph.nodes(operator, graph.integer(1, 4), x, axis=axis, sorted=graph.option(0, 1))


ENTRIES = {
    "ArgMax": Entry(_arg_extreme, WITH_BYTES, WITH_AXES, weight=2),
    "ArgMin": Entry(_arg_extreme, WITH_BYTES, WITH_AXES, weight=2),
    "CumSum": Entry(_cumulative, COMMON, WITH_AXES, weight=2),
    "Hardmax": Entry(_along_axis, SINGLE, WITH_AXES),
    "LogSoftmax": Entry(_along_axis, FLOATS, WITH_AXES, weight=2),
    "NonZero": Entry(plain, ("float32", "int32", "int64", "uint8", "bool"), WITH_AXES),
    "ReduceL1": Entry(_reduce, COMMON, weight=2),
    "ReduceL2": Entry(_reduce, weight=2),
    "ReduceLogSum": Entry(_reduce, span=(0, 9), weight=2),
    "ReduceLogSumExp": Entry(_reduce, weight=2),
    "ReduceMax": Entry(_reduce, (*WITH_BYTES, "bool"), weight=3),
    "ReduceMean": Entry(_reduce, weight=2),
    "ReduceMin": Entry(_reduce, (*WITH_BYTES, "bool"), weight=3),
    "ReduceProd": Entry(_reduce, COMMON, span=(-2, 2), weight=2),
    "ReduceSum": Entry(_reduce, COMMON, weight=3),
    "ReduceSumSquare": Entry(_reduce, COMMON, weight=2),
    "Softmax": Entry(_along_axis, FLOATS, WITH_AXES, weight=2),
    "TopK": Entry(_top_k, COMMON, WITH_AXES, weight=2),
    "Unique": Entry(_unique, ("float32", "float64", "int64", "int8"), (1, 1, 2, 3), takes_empty=False),
}
