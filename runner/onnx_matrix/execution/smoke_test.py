"""Tests an environment by running a model: a broken one can import cleanly and crash on every case."""

import struct
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.outcome import DEFAULT_TIMEOUT, Request
from onnx_matrix.reasons import Reason
from onnx_matrix.values import Value


def _floats(*numbers: float) -> Value:
    data = struct.pack(f"<{len(numbers)}f", *numbers)
    return Value("tensor", "float32", (len(numbers),), storage.cached_blobs().put(data))


def _doubling_case() -> Case:
    from onnx_matrix.cases import models
    from onnx_matrix.graph.proto import pb

    model = pb.ModelProto(ir_version=7, opset_import=[pb.OperatorSetIdProto(version=13)])
    model.graph.name = "smoke-test"
    model.graph.node.add(op_type="Add", input=["x", "x"], output=["y"])
    for entry in (model.graph.input.add(name="x"), model.graph.output.add(name="y")):
        entry.type.tensor_type.elem_type = pb.TensorProto.FLOAT
        entry.type.tensor_type.shape.dim.add(dim_value=2)
    data_set = DataSet("smoke-test", {"x": _floats(1, -2)}, {"y": _floats(2, -4)})
    return Case("smoke-test", models.write(model), (data_set,))


def require_pass(worker: WorkerConnection, key: str, cell: Cell) -> None:
    """Raise `Unavailable` unless the environment with this key has run the model, now or before."""
    mark = storage.cache_root() / "proofs" / key
    if worker.environment.cacheable and mark.exists():
        return
    case = _doubling_case()
    plain = replace(cell, options=())
    outcome = worker.run(Request(plain, case), DEFAULT_TIMEOUT)
    if outcome.state == "unavailable":
        raise Unavailable(outcome.reason, outcome.detail, outcome.log)
    if outcome.outputs != (case.data_sets[0].expected,) or outcome.state != "ok":
        why = outcome.detail or "It gives the wrong sum."
        label = worker.environment.requirements.label
        raise Unavailable(
            Reason.BROKEN_ENVIRONMENT, f"{label} cannot run a model of one Add here. {why}", outcome.log
        )
    storage.save(mark, worker.environment.requirements.label)
