"""The IR version that a model needs, which may be lower than the one that it is stamped with.

The facts are those of `Version` in onnx.proto and of `onnx.helper.VERSION_TABLE`.
"""

from collections.abc import Iterator

from onnx_matrix.graph.ports import port_of
from onnx_matrix.graph.proto import all_graphs, all_nodes, all_tensors, pb
from onnx_matrix.values import DTYPE_NUMBERS

# Every release that can be a cell takes this version, so nothing is gained below it.
_OLDEST = 8
# What a later version adds is not known here, so a model with such a stamp may need it.
_NEWEST = 14
# The IR version that brought each element type, by the type's number.
_TYPE_SINCE = {16: 4, 17: 9, 18: 9, 19: 9, 20: 9, 21: 10, 22: 10, 23: 11, 24: 12, 25: 13, 26: 13}
_TYPE_ATTRIBUTES = {"dtype", "output_datatype", "output_dtype", "precision", "to"}
# For each IR version, the first opset that came with it.
_FIRST_OPSETS = {
    "ai.onnx": {9: 19, 10: 21, 11: 23, 12: 24, 13: 25, 14: 28},
    "ai.onnx.ml": {9: 4, 10: 5},
}


def lowest_stamp(model: "pb.ModelProto") -> int:
    """Return the lowest `ir_version` worth giving the model. It is never above the model's own.

    The metadata that IR 10 allows on nodes and values does not count, since it changes no result.
    """
    if not _OLDEST < model.ir_version <= _NEWEST:
        return model.ir_version
    needed = max(_OLDEST, *_needed_by_opsets(model), *_needed_by_fields(model), *needed_by_types(model))
    return min(needed, model.ir_version)


def needed_by_types(model: "pb.ModelProto") -> Iterator[int]:
    """Yield the IR version that brought each container and each newer element type in the model."""
    types = {tensor.data_type for tensor in all_tensors(model)}
    for node in all_nodes(model):
        types.update(attribute.i for attribute in node.attribute if attribute.name in _TYPE_ATTRIBUTES)
    for port in map(port_of, _declared_values(model)):
        types.add(DTYPE_NUMBERS.get(port.dtype, 0))
        yield 8 if "optional" in port.kinds or "sparse_tensor" in port.kinds else 4
    for number in types:
        if number >= min(_TYPE_SINCE):
            yield _TYPE_SINCE.get(number, model.ir_version)


def _declared_values(model: "pb.ModelProto") -> Iterator["pb.ValueInfoProto"]:
    for graph in all_graphs(model):
        yield from (*graph.input, *graph.output, *graph.value_info)
    for function in model.functions:
        yield from function.value_info


def _needed_by_opsets(model: "pb.ModelProto") -> Iterator[int]:
    imports = list(model.opset_import)
    for function in model.functions:
        imports += function.opset_import
    for entry in imports:
        for ir_version, first_opset in _FIRST_OPSETS.get(entry.domain or "ai.onnx", {}).items():
            if entry.version >= first_opset:
                yield ir_version


def _needed_by_fields(model: "pb.ModelProto") -> Iterator[int]:
    """Yield the IR version that brought each field whose meaning an older reader would miss."""
    for function in model.functions:
        if function.attribute_proto:
            yield 9
        if function.overload:
            yield 10
    if model.configuration:
        yield 11
    for node in all_nodes(model):
        if node.overload:
            yield 10
        if node.device_configurations:
            yield 11
