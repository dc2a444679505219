"""Following an input through the graph, to gather what the operators that it reaches require of it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from onnx_matrix.cases.generation import operands
from onnx_matrix.cases.generation.operands import POSITIVE, InputConstraint
from onnx_matrix.graph.flow import Flow, operand
from onnx_matrix.graph.proto import pb

# Operators that pass values on unchanged, and from which operands (none listed means all).
_MOVES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("Cast", "CastLike", "Clip", "Compress", "Expand", "Flatten", "Gather"), (0,)),
    **dict.fromkeys(("GatherElements", "GatherND", "Identity", "Pad", "ReduceMax", "ReduceMin"), (0,)),
    **dict.fromkeys(("Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"), (0,)),
    **dict.fromkeys(("Concat", "Max", "Min"), ()),
    "Where": (1, 2),
}
_KEEP_SIGN = {"Add", "AveragePool", "CumSum", "Div", "GlobalAveragePool", "MaxPool", "Mean", "Mul"}
_KEEP_SIGN |= {"ReduceMean", "ReduceProd", "ReduceSum", "Sum"}


def constraint_of(name: str, flow: Flow) -> InputConstraint:
    """All that is required of an input. Of two constraints that conflict, the nearer wins."""
    joint = InputConstraint()
    for further in _constraints_nearest_first(name, flow):
        low = max(joint.low, further.low)
        high = min(joint.high, further.high)
        if low > high:
            continue
        joint = InputConstraint(
            low=low,
            high=high,
            whole=joint.whole or further.whole,
            exactly=joint.exactly or further.exactly,
            coordinates=joint.coordinates or further.coordinates,
            distinct_along=further.distinct_along if joint.distinct_along is None else joint.distinct_along,
            words=joint.words or further.words,
        )
    return joint


def decides_indices(name: str, flow: Flow) -> bool:
    """Whether an input decides indices or sizes, by whatever arithmetic."""
    reached = {name}
    for node in flow.nodes:
        for position, source in enumerate(node.input):
            if source not in reached:
                continue
            if operands.is_index_or_size(node.op_type, position):
                return True
            if node.op_type not in ("Shape", "Size"):
                reached.update(node.output)
    return False


def _constraints_nearest_first(name: str, flow: Flow) -> Iterator[InputConstraint]:
    # Each value that the input flows into, with the constant added so far; None if only the sign is kept.
    queue: list[tuple[str, float | None]] = [(name, 0.0)]
    seen = {name}
    count = math.prod(flow.input_shapes[name])
    for value, offset in queue:
        for node, position in flow.consumers[value]:
            must_be_positive = operands.domain_of(node, position, flow) == POSITIVE
            if offset is None:
                if must_be_positive:
                    yield InputConstraint(*POSITIVE)
            elif constraint := operands.constraint_on(node, position, flow, count):
                shape = flow.fixed_shape(value)
                if shape and math.prod(shape) != count:  # the input is not the whole operand
                    constraint = replace(constraint, exactly=(), coordinates=())
                yield _before_adding(constraint, min(offset, 0) if must_be_positive else offset)
            for output, output_offset in _passed_on(node, position, offset, flow):
                if output not in seen:
                    seen.add(output)
                    queue.append((output, output_offset))


def _before_adding(constraint: InputConstraint, offset: float) -> InputConstraint:
    """The constraint on `x`, given that on `x + offset`. An index or a count does not turn negative."""
    low = constraint.low - offset
    if offset and constraint.whole and constraint.low >= 0:
        low = max(low, 0)
    return replace(constraint, low=low, high=constraint.high - offset)


def _passed_on(
    node: "pb.NodeProto", position: int, offset: float | None, flow: Flow
) -> list[tuple[str, float | None]]:
    """The node's outputs that still show the operand at `position`, each with its own offset."""
    op = node.op_type
    if op in _MOVES and (not _MOVES[op] or position in _MOVES[op]):
        return [(output, offset) for output in node.output]
    if offset is not None and (added := _constant_added(node, position, flow)) is not None:
        return [(node.output[0], offset + added)]
    squares = op == "Mul" and len(set(node.input)) == 1
    if op in _KEEP_SIGN and not squares:
        return [(node.output[0], None)]
    return []


def _constant_added(node: "pb.NodeProto", position: int, flow: Flow) -> float | None:
    """The one number that an Add or a Sub adds to every element of the operand at `position`."""
    if (node.op_type, position) not in (("Add", 0), ("Add", 1), ("Sub", 0)):
        return None
    other = flow.numbers(operand(node, 1 - position))
    if not other or len(set(other)) > 1 or not math.isfinite(other[0]):
        return None
    return other[0] if node.op_type == "Add" else -other[0]
