"""Copies of a case whose data is moved by a few units in the last place, and whose structure is not."""

from dataclasses import replace

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.arrays import Array
from onnx_matrix.cases import Case, models
from onnx_matrix.cases.proto import all_nodes, pb, subgraphs
from onnx_matrix.values import DTYPES, Value

# 16 ulp of a 16-bit float would be as large as a real fault.
ULPS = {"float64": 16, "float32": 16, "float16": 2, "bfloat16": 2}
# Inputs that say what an operator does: moving an exponent or a scale makes another model, not noise.
_STRUCTURAL = {
    "Clip": (1, 2),
    "Equal": (0, 1),
    "Mod": (1,),
    "NonMaxSuppression": (3, 4),
    "OneHot": (0, 1),
    "Pow": (1,),
    "Range": (0, 1, 2),
    "Resize": (1, 2),
    "Upsample": (1,),
}
_LARGEST = 1 << 26


def _moved(values: Array, dtype: str, random: np.random.Generator) -> Array:
    """Whole numbers stay: they are exact, and often counts, masks or zeros."""
    bits = values.view(f"i{values.itemsize}")
    steps = random.integers(-ULPS[dtype], ULPS[dtype] + 1, values.shape, dtype=np.int8)
    moved = (bits + steps).view(values.dtype)
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(moved) & np.isfinite(values) & (values != np.rint(values)), moved, values)


def perturbed(case: Case, proto: "pb.ModelProto", seed: int) -> Case:
    random = np.random.default_rng(seed)
    blobs = storage.cached_blobs()
    copy = pb.ModelProto()
    copy.CopyFrom(proto)
    nodes = list(all_nodes(copy))
    fixed = {
        node.input[i] for node in nodes for i in _STRUCTURAL.get(node.op_type, ()) if i < len(node.input)
    }
    graphs = [copy.graph, *(graph for node in nodes for graph in subgraphs(node))]
    weights = [(tensor.name, tensor) for graph in graphs for tensor in graph.initializer]
    weights += [(node.output[0], node.attribute[0].t) for node in nodes if node.op_type == "Constant"]
    changed = [_move_weight(tensor, random) for name, tensor in weights if name not in fixed]

    def move(name: str, value: Value) -> Value:
        if name in fixed or value.dtype not in ULPS or not 1 < value.count <= _LARGEST:
            return value
        return arrays.store(_moved(arrays.load_tensor(value, blobs), value.dtype, random), blobs)

    data_sets = tuple(
        replace(data, inputs={name: move(name, value) for name, value in data.inputs.items()}, expected=None)
        for data in case.data_sets
    )
    return replace(
        case, model=models.write(copy, case.model) if any(changed) else case.model, data_sets=data_sets
    )


def _move_weight(tensor: "pb.TensorProto", random: np.random.Generator) -> bool:
    """External data stays as it is, since the host never loads it."""
    dtype = DTYPES.get(tensor.data_type, "")
    if dtype not in ULPS or tensor.data_location == pb.TensorProto.EXTERNAL:
        return False
    kind = arrays.numpy_dtype(dtype)
    if tensor.HasField("raw_data"):
        values = np.frombuffer(tensor.raw_data, kind)
    elif kind.itemsize == 2:
        values = np.array(tensor.int32_data, np.uint16).view(kind)
    else:
        values = np.array(tensor.float_data or tensor.double_data, kind)
    if values.size < 2:
        return False
    for field in ("float_data", "double_data", "int32_data"):
        tensor.ClearField(field)
    tensor.raw_data = _moved(values, dtype, random).tobytes()
    return True
