"""Nodes that change nothing, that another node has already computed, or that have only constants."""

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators import OPERATORS, weighted_names
from onnx_matrix.generator.operators.entry import WITH_BYTES, fresh_operand
from onnx_matrix.generator.patterns.branches import add_if
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.surroundings import apply, cast, consume
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Tensor, require, type_of

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}
_IDLE = ("Expand", "Expand", "Expand", "Slice", "Slice", "Slice", "Pad", "Tile", "Gather", "ReduceSum")
_REDUCING = ("ReduceMean", "ReduceMax", "ReduceProd", "ReduceL1", "ReduceL2", "ReduceSumSquare")
# Any small positive value is valid for these, whatever the node's other settings.
_FREE_ATTRIBUTES = ("alpha", "beta", "bias", "epsilon", "gamma", "lambd", "value")
_ALONE = ("Identity", "Dropout", "Sum", "Max", "Mean")
_IN_A_BRANCH = ("Identity", "Add", "Mul", "Neg", "Relu", "Clip", "Softmax", "Where", "CumSum")


def neutral_operand(graph: Builder, near: NearMiss) -> Tensor:
    """x + 0, x * 1 and their kin."""
    x = _inner(graph, near)
    operator = graph.choice(list(_NEUTRAL))
    if x.shape[-1:] in ((), (1,)) and near.departs("shape"):
        return near.binary(operator, x, graph.constant(np.zeros(0), x.dtype))
    return consume(graph, near.with_scalar(operator, x, _NEUTRAL[operator]))


def idle_layout(graph: Builder, near: NearMiss) -> Tensor:
    """An operator with settings that keep every element in its place, or that keep only the shape."""
    graph.need_opset(11)
    x = _inner(graph, near)
    operator = graph.choice(_IDLE)
    if operator == "Expand":
        return graph.node("Expand", x, near.constant(near.broadcast(x, graph.narrower(x.shape)), "int64"))
    if operator == "Tile":
        return graph.node("Tile", x, repeats=[near.pick("constant", 1, 2) for _ in x.shape])
    if operator == "ReduceSum":
        keeps = near.pick("attribute", 1, 0)
        return graph.node(operator, x, axes=graph.option([]), keepdims=keeps, noop_with_empty_axes=1)
    axis = near.axis(0, x.rank)
    length = x.shape[axis]
    if operator == "Gather":
        indices = near.pick("order", list(range(length)), graph.permutation(length))
        return graph.node("Gather", x, near.constant(indices, "int64"), axis=axis)
    if operator == "Pad":
        require(length > 1, "nothing would be left to pad")
        pads = np.zeros((2, x.rank))
        pads[:, axis] = near.pick("constant", (0, 0), (1, -1), (-1, 1))
        return graph.node("Pad", x, near.constant(pads.ravel(), "int64"))
    whole = (0, graph.choice([length, 2**31 - 1, 2**63 - 1, 2**63 - 1]), 1)
    span = near.pick("constant", whole, (0, -1, 1), (*whole[:2], 2), (-1, -(2**63), -1), (1, *whole[1:]))
    starts, ends, steps = (near.constant([number], "int64") for number in span)
    return graph.node("Slice", x, starts, ends, axes=[axis], steps=steps)


def idle_window(graph: Builder, near: NearMiss) -> Tensor:
    """A pool or a reduction over one element, which only some of them leave as it is."""
    graph.need_opset(13)
    x = graph.operand(near.dtype(), (1, graph.integer(1, 3), graph.integer(2, 4), graph.integer(2, 4)))
    operator = graph.choice(["MaxPool", "AveragePool", "LpPool", "reduction", "reduction"])
    if operator == "reduction":
        return graph.node(graph.choice(_REDUCING), x, axes=[near.axis(0, 4)], keepdims=graph.option(0, 1))
    return graph.node(operator, x, kernel_shape=[1, 1], strides=near.pick("attribute", None, [2, 1]))


def copies(graph: Builder, near: NearMiss) -> Tensor:
    """Operators that return their only operand, in a row or side by side."""
    made = [_inner(graph, near)]
    for _ in range(graph.integer(1, 3)):
        x = graph.choice(made)
        operator = graph.choice([*_ALONE, "Identity", "Cast"])
        if operator == "Cast":
            made.append(cast(graph, x, x.dtype))
        elif operator == "Dropout":
            made.append(apply(graph, operator, x))
        else:
            made.append(graph.node(operator, x))
    return made[-1]


def twin_nodes(graph: Builder, near: NearMiss) -> Tensor:
    """Two nodes that are the same, or else differ in their settings or in the order of operands."""
    step, result = _any_step(graph)
    operands = list(step.operands)
    attributes = dict(step.attributes)
    difference = graph.choice(["none", "order", "settings", "settings", "attribute", "constant"])
    if difference == "settings":
        twin = apply(graph, step.operator, step.given()[0])
    else:
        if difference == "attribute":
            name = graph.choice([name for name in _FREE_ATTRIBUTES if name in attributes])
            attributes[name] = _nearby(graph, attributes[name])
        elif difference == "order":
            require(step.operator in ("Sub", "Div", "Pow", "Less", "MatMul", "Concat", "Mod", "Add"))
            operands.reverse()
        elif difference == "constant":
            operands = [_copied(graph, operand) for operand in operands]
        twin = graph.nodes(step.operator, len(step.node.output), *operands, **attributes)[0]
    # A runtime does not merge nodes whose results are outputs.
    consume(graph, twin)
    return consume(graph, result)


def twin_constants(graph: Builder, near: NearMiss) -> Tensor:
    """Two constants with the same values, or else with another shape, type, sign or last element."""
    x = near.operand(1, 2, types=WITH_BYTES)
    values = graph.array(x.dtype, graph.choice([(), (1,), x.shape[-1:]]), 1, 4)
    other = values.copy()
    if other.size and near.departs("constant"):
        other.flat[-1] += 1
    other = near.pick("broadcast", other, other[None], other[..., None], other[None, None])
    y = cast(graph, x, graph.dtype(WITH_BYTES)) if near.departs("type") else x
    operator = graph.choice(["Add", "Mul", "Max"])
    consume(graph, graph.node(operator, y, graph.constant(other, y.dtype)))
    return graph.node(operator, x, graph.constant(values))


def folded_constants(graph: Builder, near: NearMiss) -> Tensor:
    """Any operator on constants alone, beside the same operator on inputs."""
    step, original = _any_step(graph)
    operands = [graph.constant(operand.array) if operand else None for operand in step.operands]
    require(all(operand.error is None for operand in step.given()), "an operand is rounded")
    folded = graph.nodes(step.operator, len(step.node.output), *operands, **step.attributes)[0]
    if graph.chance(0.2):
        return folded
    joined = [graph.node("Unsqueeze", tensor, axes=[0]) for tensor in (folded, original)]
    return graph.node("Concat", *joined, axis=0)


def branches(graph: Builder, near: NearMiss) -> Tensor:
    """An If, which is replaced by one of its branches when its condition is known."""
    x = _inner(graph, near)

    def branch() -> Tensor:
        return apply(graph, graph.choice(_IN_A_BRANCH), x)

    return add_if(graph, branch, branch)


def _inner(graph: Builder, near: NearMiss) -> Tensor:
    """Add an input or, more often, a node's result, since a runtime keeps the nodes at a graph's edge."""
    x = near.operand(1, 2, 3, types=WITH_BYTES, lowest_rank=0)
    return consume(graph, x) if graph.chance(0.6) else x


def _any_step(graph: Builder) -> tuple[Step, Tensor]:
    """Add any operator of the table, and return its node with its first result."""
    operator = graph.choice(weighted_names())
    result = apply(graph, operator, fresh_operand(graph, operator, OPERATORS[operator]))
    return next(step for step in graph.steps if step.node.output[0] == result.name), result


def _nearby(graph: Builder, value: object) -> object:
    """Return another value for an attribute that holds a number or a tensor."""
    if isinstance(value, np.ndarray):
        return graph.array(type_of(value), value.shape)
    return graph.choice([0.25, 0.5, 1.5])


def _copied(graph: Builder, operand: Tensor | None) -> Tensor | None:
    """Return a second constant with the same values, or any other operand as it is."""
    return graph.constant(operand.array) if operand and operand in graph.constants else operand
