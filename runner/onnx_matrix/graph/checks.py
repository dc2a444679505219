"""ONNX's checker and printer, without the second or more that `import onnx` takes."""

import functools
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

from onnx_matrix.graph.external_data import is_external
from onnx_matrix.graph.proto import pb
from onnx_matrix.printable import spelt_out

_NAME = "onnx.onnx_cpp2py_export"
_MAX_PRINTED = 1024


@functools.cache
def _compiled() -> Any:
    """onnx's extension module. A later `import onnx` finds it loaded and uses the same."""
    if _NAME not in sys.modules:
        package = importlib.util.find_spec("onnx")
        assert package
        spec = importlib.machinery.PathFinder.find_spec(_NAME, package.submodule_search_locations)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[_NAME] = module
    return sys.modules[_NAME]


def is_valid(model: "pb.ModelProto") -> bool:
    external = _as_inputs(model, is_external)
    try:
        _compiled().checker.check_model(external.SerializeToString(), False, False, False)
    except _compiled().checker.ValidationError:
        return False
    return True


def to_text(model: "pb.ModelProto") -> str:
    """For reading: a large weight is shown as an input, and a control character as its escape."""
    short = _as_inputs(model, lambda tensor: tensor.ByteSize() > _MAX_PRINTED)
    remark = "" if short is model else "# Large weights are shown as inputs; model.onnx holds their values.\n"
    try:
        text = _compiled().printer.model_to_text(short.SerializeToString())
    except UnicodeDecodeError as error:  # a string in the model is not UTF-8
        text = error.object.decode(errors="backslashreplace")
    return f"{remark}{spelt_out(text.strip())}\n"


def _as_inputs(model: "pb.ModelProto", chosen: Callable[["pb.TensorProto"], bool]) -> "pb.ModelProto":
    """A copy in which the chosen weights are inputs; the model itself if there are none."""
    if not any(map(chosen, model.graph.initializer)):
        return model
    copy = pb.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.initializer[:]
    declared = {entry.name for entry in model.graph.input}
    for tensor in model.graph.initializer:
        if not chosen(tensor):
            copy.graph.initializer.append(tensor)
        elif tensor.name not in declared:
            kind = copy.graph.input.add(name=tensor.name).type.tensor_type
            kind.elem_type = tensor.data_type
            kind.shape.SetInParent()
            kind.shape.dim.extend(pb.TensorShapeProto.Dimension(dim_value=size) for size in tensor.dims)
    return copy
