"""What a larger model puts around a pattern: a node after it, and other users of its tensors."""

from collections.abc import Callable

import numpy as np
from onnx import helper

from onnx_matrix.generator import operators
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.branches import add_if
from onnx_matrix.generator.sample import FLOATS, SIGNED
from onnx_matrix.generator.tensor import Tensor


def consume(graph: Builder, x: Tensor) -> Tensor:
    """Add a node that loses nothing of a tensor, and that no optimizer removes."""
    if x.dtype in FLOATS + SIGNED[:2]:
        return graph.node("Neg", x)
    if x.dtype == "bool":
        return graph.node("Not", x)
    return graph.node("Concat", x, x, axis=0) if x.rank else graph.node("Unsqueeze", x, axes=[0])


def cast(graph: Builder, x: Tensor, dtype: str) -> Tensor:
    return graph.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def apply(graph: Builder, operator: str, x: Tensor) -> Tensor:
    """Add an operator of the table, in any of its forms, and return its first result."""
    known = len(graph.steps)
    operators.apply(graph, operator, x)
    made = [step.node.output[0] for step in graph.steps[known:] if step.operator == operator]
    return next(tensor for tensor in graph.results if tensor.name in made)


def share(graph: Builder) -> None:
    """Give a tensor inside the pattern a second use, which a fusion has to leave intact."""
    if graph.chance(0.25):
        _share_constants(graph)
        return
    consumed = graph.consumed()
    inner = graph.choice([tensor for tensor in graph.results if tensor.name in consumed])
    use = graph.choice(["output", "output", "node", "node", "branch"])
    if use == "output":
        graph.output(inner)
    elif use == "node":
        consume(graph, inner)
    else:
        add_if(graph, lambda: consume(graph, inner), lambda: consume(graph, inner))


def in_a_branch(graph: Builder, pattern: Callable[[], Tensor]) -> Tensor:
    """Add a pattern as the branch of an If, where its inputs and constants belong to the outer graph."""
    results = []

    def taken() -> Tensor:
        results.append(pattern())
        return results[0]

    def other() -> Tensor:
        return graph.node("Identity", graph.input(graph.array(results[0].dtype, results[0].shape)))

    return add_if(graph, taken, other)


def _share_constants(graph: Builder) -> None:
    """Add one of the nodes that have constants again, on another first operand."""
    steps = [step for step in graph.steps if set(step.given()[1:]) & set(graph.constants)]
    step = graph.choice([step for step in steps if step.operator != "If"])
    twin = graph.input(step.given()[0].array)
    graph.nodes(step.operator, len(step.node.output), twin, *step.operands[1:], **step.attributes)
