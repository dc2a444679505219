"""A script that has ONNX Runtime read a file in its .ort format, in the environment that holds it.

Its arguments are the folder of packages, `graph` or `ports`, the file to read and the file to write.
"""

from __future__ import annotations

import importlib
import json
import site
import sys
from pathlib import Path
from typing import Any


def write_graph(source: str, target: str) -> None:
    """Open the file with no optimisation, and have the session save it as an ONNX model."""
    import onnxruntime as ort

    if sys.platform == "win32":
        ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.optimized_model_filepath = target
    ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def write_ports(source: str, target: str) -> None:
    """Save the inputs and outputs as a GraphProto in JSON. This needs no kernel, and so no session."""
    importlib.import_module("onnxruntime.tools.ort_format_model")  # it puts the bindings on the path
    fbs = importlib.import_module("ort_flatbuffers_py.fbs")
    graph = fbs.InferenceSession.InferenceSession.GetRootAs(Path(source).read_bytes()).Model().Graph()
    declared = {entry.Name(): entry.Type() for entry in _items(graph, "NodeArgs")}
    weights = {tensor.Name() for tensor in _items(graph, "Initializers")}
    inputs = [name for name in _items(graph, "Inputs") if name not in weights]
    ports = {}
    for side, names in (("input", inputs), ("output", _items(graph, "Outputs"))):
        ports[side] = [{"name": name.decode(), "type": _type(declared[name], fbs)} for name in names]
    Path(target).write_text(json.dumps(ports))


def _items(table: Any, field: str) -> list[Any]:
    """Return a vector of the bindings as a list."""
    return [getattr(table, field)(index) for index in range(getattr(table, f"{field}Length")())]


def _type(info: Any, fbs: Any) -> dict[str, Any]:
    """Return a TypeInfo as a TypeProto in JSON."""
    kinds = fbs.TypeInfoValue.TypeInfoValue
    if info.ValueType() == kinds.sequence_type:
        sequence = _value_as(fbs.SequenceType.SequenceType, info)
        return {"sequence_type": {"elem_type": _type(sequence.ElemType(), fbs)}}
    if info.ValueType() == kinds.map_type:
        mapping = _value_as(fbs.MapType.MapType, info)
        return {"map_type": {"key_type": mapping.KeyType(), "value_type": _type(mapping.ValueType(), fbs)}}
    tensor = _value_as(fbs.TensorTypeAndShape.TensorTypeAndShape, info)
    declared = {"elem_type": tensor.ElemType()}
    if shape := tensor.Shape():
        declared["shape"] = {"dim": [_dimension(dim.Value(), fbs) for dim in _items(shape, "Dim")]}
    return {"tensor_type": declared}


def _value_as(table_class: Any, info: Any) -> Any:
    table = table_class()
    table.Init(info.Value().Bytes, info.Value().Pos)
    return table


def _dimension(value: Any, fbs: Any) -> dict[str, Any]:
    kinds = fbs.DimensionValueType.DimensionValueType
    if value and value.DimType() == kinds.VALUE:
        return {"dim_value": value.DimValue()}
    if value and value.DimType() == kinds.PARAM:
        return {"dim_param": value.DimParam().decode()}
    return {}


if __name__ == "__main__":
    packages, part, source, target = sys.argv[1:]
    site.addsitedir(packages)
    {"graph": write_graph, "ports": write_ports}[part](source, target)
