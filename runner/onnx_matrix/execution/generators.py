"""Tells which cells draw the same random numbers, by running a model's random nodes on their own.

A seed fixes the draws only for one generator, and that varies with the runtime, the device and the C++
library. So it is measured, and never inferred from a cell's name.
"""

import struct
from dataclasses import replace

from onnx_matrix import scope, storage
from onnx_matrix.cases import Case, DataSet
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.graph.ports import RandomNode
from onnx_matrix.values import Value, Values

_DRAWS = 64
# Draws are told apart in steps of one over this, since one generator rounds differently on another CPU.
_STEPS = 8
_LOOPS = {"Loop", "Scan", "SequenceMap"}


def probe_request(request: Request) -> Request | None:
    """Return the request that shows how the cell draws for this case, or None if the case has no draws."""
    case = request.case
    if request.kind != "run" or not case.model.random_nodes:
        return None
    # One generator goes on where it stopped, and another starts again from its seed.
    draws_again = len(case.data_sets) > 1 or not _LOOPS.isdisjoint(case.model.ops)
    return replace(request, case=_probe_case(case.model.random_nodes, draws_again))


def with_fingerprints(outcome: Outcome, nodes: tuple[RandomNode, ...], probed: Outcome) -> Outcome:
    """Return the outcome with the fingerprints of its draws, unless the probe failed."""
    if probed.state != "ok":
        return outcome
    outcome = replace(outcome, generator=_fingerprint(nodes, probed.outputs, probed.ran))
    if outcome.second_run is None:
        return outcome
    return replace(outcome, second_generator=_fingerprint(nodes, probed.runs, probed.ran))


def _fingerprint(nodes: tuple[RandomNode, ...], runs: tuple[Values, ...], ran: dict[str, str]) -> str:
    """Return a text that two cells share only if they draw alike in these runs of the probe."""
    import numpy as np

    from onnx_matrix import arrays

    steps = []
    for outputs in runs:
        for name in sorted(outputs):
            draws = arrays.load_tensor(outputs[name], storage.cached_blobs())
            steps.append(np.floor(draws.astype(np.float64) * _STEPS + 0.5).tolist())
    # Between two model files, a node must also be the same node, and draw the same type.
    roles = [(node.kind, node.name, node.may_be_double) for node in nodes]
    # How a GPU shares out a large tensor among its threads, and so what it draws, depends on the device.
    return storage.digest(steps, roles, ran.get("gpu", ""))[:16]


@scope.cached
def _probe_case(nodes: tuple[RandomNode, ...], draws_again: bool) -> Case:
    """Return a case with a node for each of these, which has its seed and none of its other attributes.

    A release that gets `mean` or `scale` wrong thus still draws alike, and is caught by its values.
    """
    from onnx_matrix.cases import models
    from onnx_matrix.graph.proto import pb

    model = pb.ModelProto(ir_version=8, opset_import=[pb.OperatorSetIdProto(version=15)])
    graph = model.graph
    graph.name = "generator-probe"
    entries = [graph.input.add(name="halves")]
    for number, record in enumerate(nodes):
        node = graph.node.add(op_type=record.kind, input=["halves"], output=[f"draws{number}"])
        entries.append(graph.output.add(name=node.output[0]))
        if record.kind == "Dropout":
            node.input.extend(["ratio", "training"])
            node.attribute.add(name="seed", type=pb.AttributeProto.INT, i=int(record.seed))
        else:
            node.attribute.add(name="seed", type=pb.AttributeProto.FLOAT, f=record.seed)
        if record.kind.startswith("Random"):
            node.op_type += "Like"
        elif record.kind == "Multinomial":
            node.attribute.add(name="sample_size", type=pb.AttributeProto.INT, i=_DRAWS)
            entries[-1].type.tensor_type.elem_type = pb.TensorProto.INT32
    for entry in entries:
        tensor = entry.type.tensor_type
        tensor.elem_type = tensor.elem_type or pb.TensorProto.FLOAT
        tensor.shape.dim.add(dim_value=1)
        tensor.shape.dim.add(dim_value=_DRAWS)
    if any(record.kind == "Dropout" for record in nodes):
        graph.initializer.add(name="ratio", data_type=pb.TensorProto.FLOAT, float_data=[0.5])
        graph.initializer.add(name="training", data_type=pb.TensorProto.BOOL, int32_data=[1])
    halves = storage.cached_blobs().put(struct.pack("<f", 0.5) * _DRAWS)
    data_set = DataSet(graph.name, {"halves": Value("tensor", "float32", (1, _DRAWS), halves)})
    data_sets = (data_set, data_set) if draws_again else (data_set,)
    return Case(graph.name, models.write_runnable(model), data_sets)
