"""Makes a model in which an If or a call has given way to the nodes that it holds."""

from onnx_matrix import arrays, storage
from onnx_matrix.diagnosis.inside import places
from onnx_matrix.diagnosis.submodels import SubmodelRunner
from onnx_matrix.graph import inliner
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.wrappers import FUNCTION, parts_of


def parts_to_open(wrapper: "pb.NodeProto", model: "pb.ModelProto", runner: SubmodelRunner) -> list[str]:
    """Return a call's function, or an If's branches with the one that is taken first. Otherwise nothing."""
    if FUNCTION in parts_of(wrapper, model):
        return [FUNCTION]
    condition = runner.value_of(wrapper.input[0]) if wrapper.op_type == "If" else None
    if condition is None:
        return []
    if arrays.load_tensor(condition, storage.cached_blobs()).all():
        return ["then_branch", "else_branch"]
    return ["else_branch", "then_branch"]


def opened(model: "pb.ModelProto", position: int, part: str) -> "pb.ModelProto":
    """Return a copy of the model, with that part of the wrapper at `position` in the wrapper's place."""
    copy = pb.ModelProto()
    copy.CopyFrom(model)
    wrapper = model.graph.node[position]
    held = parts_of(wrapper, model)[part]
    if isinstance(held, pb.FunctionProto):
        inliner.import_opsets(copy, held)
        body = inliner.function_as_graph(held, wrapper)
    else:
        body = pb.GraphProto()
        body.CopyFrom(held)
    places.enter(wrapper, part, body.node)
    inliner.inline(copy.graph, position, body, connected=True)
    return copy
