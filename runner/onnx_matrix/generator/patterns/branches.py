"""If nodes, whose branches read the tensors of the graph around them."""

from collections.abc import Callable
from dataclasses import replace

import onnx
from onnx import helper

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Tensor, require

Branch = Callable[[], Tensor]


def add_if(graph: Builder, taken: Branch, other: Branch) -> Tensor:
    """Add an If, and return its result. Each function adds a branch's nodes, and returns their result."""
    truth = graph.chance(0.5)
    condition = _condition(graph, truth)
    taken_graph, result, taken_reads = _cut_out(graph, taken, f"taken{len(graph.steps)}")
    other_graph, other_result, other_reads = _cut_out(graph, other, f"other{len(graph.steps)}")
    require((result.dtype, result.shape) == (other_result.dtype, other_result.shape), "the branches differ")
    result = replace(result, name=f"t{len(graph.results)}")
    node = helper.make_node(
        "If",
        [condition.name],
        [result.name],
        name=f"n{len(graph.steps)}",
        then_branch=taken_graph if truth else other_graph,
        else_branch=other_graph if truth else taken_graph,
    )
    signature = graph.signature("If")
    # What the branches read counts as the node's operands, so that the model keeps it.
    operands = (condition, *taken_reads, *other_reads)
    graph.steps.append(Step("If", node, signature, operands, {}, lambda _: [result.array]))
    graph.results.append(result)
    return result


def _condition(graph: Builder, truth: bool) -> Tensor:
    """Add a condition that is fed, is constant, or becomes constant by folding."""
    if graph.chance(0.25):
        return graph.node("Not", graph.constant(not truth))
    return graph.parameter(truth, fed=0.4)


def _cut_out(graph: Builder, branch: Branch, name: str) -> tuple[onnx.GraphProto, Tensor, list[Tensor]]:
    """Move a branch's nodes into a graph of their own. Return that, its result, and the tensors it reads."""
    first_step = len(graph.steps)
    first_result = len(graph.results)
    result = branch()
    steps = graph.steps[first_step:]
    names = {tensor.name: f"{name}_{tensor.name}" for tensor in graph.results[first_result:]}
    require(result.name in names, "the branch has no node")
    require(all(step.operator != "If" for step in steps), "an inner branch would keep the old names")
    del graph.steps[first_step:]
    del graph.results[first_result:]
    reads = []
    for step in steps:
        graph.need_opset(step.signature.since)
        reads += [operand for operand in step.given() if operand.name not in names]
        step.node.name = f"{name}_{step.node.name}"
        step.node.input[:] = [names.get(operand, operand) for operand in step.node.input]
        step.node.output[:] = [names[output] for output in step.node.output]
    element_type = helper.np_dtype_to_tensor_dtype(result.array.dtype)
    port = helper.make_tensor_value_info(names[result.name], element_type, [None] * result.rank)
    return helper.make_graph([step.node for step in steps], name, [], [port]), result, reads
