"""Small inputs that decide how long a tensor is. A wrong sign runs, and leaves next to nothing to compare."""

import numpy as np

from onnx_matrix.cases.reach.first_sample import FirstSample
from onnx_matrix.cases.reach.goals import Candidate, Changes
from onnx_matrix.graph.flow import Flow

_ORDERINGS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_MOVES = ("Cast", "Expand", "Identity", "Reshape", "Squeeze", "Tile", "Unsqueeze")


def candidates(settings: list[str], flow: Flow, first: FirstSample) -> list[Candidate]:
    """Return one sample with whole lengths and positive factors, unless the first sample is such."""
    changes: Changes = {}
    longest = _sequence_length(first)
    for name in settings:
        tensor = first.tensors.get(name)
        if tensor is None:
            continue
        if name in first.floats:
            if tensor.min() <= 0 and _decides_a_length(name, flow):
                factors = first.draws(f"factors/{name}").uniform(tensor.size, 0.5, 1.5)
                changes[name] = first.fit(name, factors.reshape(tensor.shape))
        elif longest and tensor.max() < longest and _is_a_length(name, flow):
            lengths = first.draws(f"lengths/{name}").integers(tensor.size, (longest + 1) // 2, longest)
            changes[name] = first.fit(name, np.append(longest, lengths[1:]).reshape(tensor.shape))
    return [Candidate([changes], is_wanted=True)] if changes else []


def _sequence_length(first: FirstSample) -> int:
    """Return the first size after a batch that is free; else the first that is fixed; else 0."""
    fixed = []
    for name, tensor in first.tensors.items():
        for axis in range(1, tensor.ndim):
            if axis in first.free_axes[name]:
                return int(tensor.shape[axis])
            fixed.append(int(tensor.shape[axis]))
    return fixed[0] if fixed else 0


def _decides_a_length(name: str, flow: Flow) -> bool:
    """Whether the input's values reach the end of a Range."""
    reached = {name}
    for node in flow.nodes:
        if node.op_type == "Range" and reached.intersection(node.input[1:2]):
            return True
        if node.op_type not in ("Shape", "Size") and reached.intersection(node.input):
            reached.update(node.output)
    return False


def _is_a_length(name: str, flow: Flow) -> bool:
    """Whether the input is compared with positions, as it is to make a mask."""
    for node in flow.nodes:
        if node.op_type in _ORDERINGS:
            origins = [_origin(operand, flow) for operand in node.input]
            producers = [flow.nodes[flow.producer[each]] for each in origins if each in flow.producer]
            if name in origins and any(producer.op_type == "Range" for producer in producers):
                return True
    return False


def _origin(name: str, flow: Flow) -> str:
    """Return the value that `name` is a cast or a reshaping of."""
    for _ in flow.nodes:
        if name not in flow.producer or flow.nodes[flow.producer[name]].op_type not in _MOVES:
            break
        name = flow.nodes[flow.producer[name]].input[0]
    return name
