"""A quick look at whether a model has parts that one sample of noise may miss. It loads no numpy."""

from onnx_matrix.cases.case import Model
from onnx_matrix.graph.index import NodeIndex
from onnx_matrix.graph.proto import pb
from onnx_matrix.values import is_float

ENSEMBLES = frozenset({"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"})
ENCODERS = frozenset({"CategoryMapper", "LabelEncoder", "OneHotEncoder"})
SELECTORS = frozenset({"Compress", "NonMaxSuppression", "NonZero"})
_WITH_PARTS = ENSEMBLES | ENCODERS | {"DictVectorizer", "If", "TfIdfVectorizer"}
_FLATTENERS = frozenset(
    {"Clip", "HardSigmoid", "LinearClassifier", "Relu", "Sigmoid", "Softmax", "Tanh", "ThresholdedRelu"}
)
_MOVES = frozenset(
    {
        "Cast",
        "Flatten",
        "Gather",
        "Identity",
        "Reshape",
        "Resize",
        "Slice",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
    }
    | {"DequantizeLinear", "Normalizer", "QuantizeLinear", "ZipMap"}
)
_MAX_MOVES = 8
_MAX_SETTINGS = 8


def has_any(model: Model, proto: "pb.ModelProto") -> bool:
    if not _WITH_PARTS.isdisjoint(model.ops):
        return True
    if "Range" in model.ops and settings(model):
        return True
    if "Where" in model.ops and switches(model):
        return True
    return bool(flattened_outputs(model, proto))


def unmeasured(model: Model) -> tuple[str, ...]:
    """Name the operators with parts, for a golden that does not say which of them its inputs reached."""
    ops = sorted(_WITH_PARTS.intersection(model.ops))
    return tuple(f"perhaps parts of each {op} (record the golden again to find out)" for op in ops)


def switches(model: Model) -> list[str]:
    """Return the inputs that hold one integer, flag or word."""
    single = [port for port in model.inputs if port.shape in ((), (1,)) and not port.has_default]
    return [port.name for port in single if not is_float(port.dtype)]


def settings(model: Model) -> list[str]:
    """Return the inputs that are too small to be data: a vector of lengths, or a few factors."""
    names = []
    for port in model.inputs:
        if port.has_default or port.shape is None or len(port.shape) > 1 or port.dtype in ("bool", "string"):
            continue
        is_few = all(isinstance(size, int) and size <= _MAX_SETTINGS for size in port.shape)
        if is_few or "int" in port.dtype:
            names.append(port.name)
    return names


def flattened_outputs(model: Model, proto: "pb.ModelProto") -> dict[str, str]:
    """Return the outputs that an operator may hold flat or leave empty, each with that operator.

    In place of a ZipMap's output stands the tensor that it is made from.
    """
    selectors = sorted(SELECTORS.intersection(model.ops))
    if not selectors and _FLATTENERS.isdisjoint(model.ops):
        return {}
    index = NodeIndex(proto.graph.node)
    flattened = {}
    for port in model.outputs:
        last_nodes = _last_nodes(port.name, index)
        if not last_nodes:
            continue
        name = last_nodes[0].input[0] if last_nodes[0].op_type == "ZipMap" else port.name
        last_op = last_nodes[-1].op_type
        is_label = last_op == "LinearClassifier" and not port.dtype.startswith("float")
        if port.kind != "tensor" and name == port.name:
            continue
        if last_op in _FLATTENERS and not is_label:
            flattened[name] = last_op
        elif selectors:
            flattened[name] = selectors[0]
    return flattened


def _last_nodes(name: str, index: NodeIndex) -> list["pb.NodeProto"]:
    """Return the node that gives a value, and those before it up to the first that does more than move."""
    nodes: list[pb.NodeProto] = []
    while name in index.producer and len(nodes) < _MAX_MOVES:
        nodes.append(index.nodes[index.producer[name]])
        if nodes[-1].op_type not in _MOVES or not nodes[-1].input:
            break
        name = nodes[-1].input[0]
    return nodes
