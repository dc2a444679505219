"""ONNX's checker and printer, called through its extension module so that `import onnx` can be spared."""

from collections.abc import Callable
from typing import Any

from onnx_matrix.graph import onnx_modules
from onnx_matrix.graph.external_data import is_external
from onnx_matrix.graph.proto import pb
from onnx_matrix.printable import spelt_out

_MAX_PRINTED_BYTES = 1024


def is_valid(model: "pb.ModelProto") -> bool:
    """Whether onnx's checker accepts the model. Files of external data are not looked at."""
    checker = _extension().checker
    self_contained = _weights_as_inputs(model, is_external)
    try:
        checker.check_model(self_contained.SerializeToString(), False, False, False)
    except checker.ValidationError:
        return False
    return True


def to_text(model: "pb.ModelProto") -> str:
    """The model in ONNX's text syntax, with large weights as inputs and control characters escaped."""
    short = _weights_as_inputs(model, lambda tensor: tensor.ByteSize() > _MAX_PRINTED_BYTES)
    remark = "" if short is model else "# Large weights are shown as inputs; model.onnx holds their values.\n"
    try:
        text = _extension().printer.model_to_text(short.SerializeToString())
    except UnicodeDecodeError as error:  # a string in the model is not UTF-8
        text = error.object.decode(errors="backslashreplace")
    return f"{remark}{spelt_out(text.strip())}\n"


def _extension() -> Any:
    return onnx_modules.load("onnx_cpp2py_export")


def _weights_as_inputs(model: "pb.ModelProto", chosen: Callable[["pb.TensorProto"], bool]) -> "pb.ModelProto":
    """A copy in which the chosen weights are inputs; the model itself if there are none."""
    if not any(map(chosen, model.graph.initializer)):
        return model
    copy = pb.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.initializer[:]
    input_names = {entry.name for entry in model.graph.input}
    for tensor in model.graph.initializer:
        if not chosen(tensor):
            copy.graph.initializer.append(tensor)
        elif tensor.name not in input_names:
            declared = copy.graph.input.add(name=tensor.name).type.tensor_type
            declared.elem_type = tensor.data_type
            declared.shape.SetInParent()
            declared.shape.dim.extend(pb.TensorShapeProto.Dimension(dim_value=size) for size in tensor.dims)
    return copy
