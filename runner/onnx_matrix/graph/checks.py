"""ONNX's checker, shape inference and printer, called through its extension to spare `import onnx`."""

from collections.abc import Callable
from typing import Any

from onnx_matrix.graph import onnx_modules
from onnx_matrix.graph.external_data import is_external
from onnx_matrix.graph.proto import pb
from onnx_matrix.printable import spelt_out

_MAX_SMALL_BYTES = 1024


def is_valid(model: "pb.ModelProto") -> bool:
    """Whether onnx's checker accepts the model. Files of external data are not looked at."""
    return not validation_error(model)


def validation_error(model: "pb.ModelProto") -> str:
    """Why onnx's checker refuses the model, or nothing."""
    checker = _extension().checker
    self_contained = _weights_as_inputs(model, is_external)
    try:
        checker.check_model(self_contained.SerializeToString(), False, False, False)
    except checker.ValidationError as error:
        return str(error)
    return ""


def with_inferred_types(model: "pb.ModelProto") -> "pb.ModelProto":
    """A copy that declares what shape inference finds; the model itself if inference gives up."""
    try:
        return pb.ModelProto.FromString(_infer(model, strict=False))
    except _inference_errors():
        return model


def inference_error(model: "pb.ModelProto") -> str:
    """Why the types or shapes of some node's operands cannot go together, or nothing."""
    try:
        _infer(model, strict=True)
    except _inference_errors() as error:
        return str(error)
    return ""


def without_large_weights(model: "pb.ModelProto") -> "pb.ModelProto":
    """A copy in which large and external weights are inputs; the model itself if there are none."""
    return _weights_as_inputs(model, lambda tensor: is_external(tensor) or _is_large(tensor))


def to_text(model: "pb.ModelProto") -> str:
    """The model in ONNX's text syntax, with large weights as inputs and control characters escaped."""
    short = _weights_as_inputs(model, _is_large)
    remark = "" if short is model else "# Large weights are shown as inputs; model.onnx holds their values.\n"
    try:
        text = _extension().printer.model_to_text(short.SerializeToString())
    except UnicodeDecodeError as error:  # a string in the model is not UTF-8
        text = error.object.decode(errors="backslashreplace")
    return f"{remark}{spelt_out(text.strip())}\n"


def _is_large(tensor: "pb.TensorProto") -> bool:
    return tensor.ByteSize() > _MAX_SMALL_BYTES


def _infer(model: "pb.ModelProto", strict: bool) -> bytes:
    infer_shapes = _extension().shape_inference.infer_shapes
    return bytes(
        infer_shapes(model.SerializeToString(), check_type=strict, strict_mode=strict, data_prop=True)
    )


def _inference_errors() -> tuple[type[Exception], ...]:
    """ONNX's own errors, and those that C++'s standard ones become."""
    extension = _extension()
    own = (extension.shape_inference.InferenceError, extension.checker.ValidationError)
    return (*own, ValueError, IndexError, RuntimeError)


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
