"""Copies of a case whose data is moved by a few units in the last place, and whose structure is not."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.arrays import Array
from onnx_matrix.cases import Case, models
from onnx_matrix.graph import external_data
from onnx_matrix.graph.proto import all_graphs, all_nodes, pb
from onnx_matrix.values import DTYPES, Value, is_float

# 16 ulp of a 16-bit float would be as large as a real fault.
ULPS = {"float64": 16, "float32": 16, "float16": 2, "bfloat16": 2}
# Operands that say what an operator does: moving an exponent or a scale makes another model, not noise.
_STRUCTURAL = {
    "Clip": (1, 2),
    "Mod": (1,),
    "NonMaxSuppression": (3, 4),
    "OneHot": (0, 1),
    "Pow": (1,),
    "Range": (0, 1, 2),
    "Resize": (1, 2),
    "Upsample": (1,),
}
# These decide without rounding, so data that reaches them untouched has one right answer.
_DECIDING = {"ArgMax", "ArgMin", "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Hardmax", "Less"}
_DECIDING |= {"LessOrEqual", "NonZero", "Round", "Sign", "TopK", "Unique", "BitCast"}
_PASSING = {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze"}
_PASSING |= {"Tile", "Transpose", "Unsqueeze"}
_LARGEST = 1 << 26
_CHUNK = 1 << 18
# Of external data the host reads only small tensors, such as biases and the gains of norms.
_EXTERNAL_COUNT = 1 << 16
_EXTERNAL_TENSORS = 256


def perturbed(case: Case, proto: "pb.ModelProto", seed: int) -> Case:
    blobs = storage.cached_blobs()
    copy = pb.ModelProto()
    copy.CopyFrom(proto)
    nodes = list(all_nodes(copy))
    fixed = _fixed(nodes)
    narrowed = {node.input[0]: to for node in nodes if (to := _cast_to(node)) in ("float16", "bfloat16")}
    weights = [(tensor.name, tensor) for graph in all_graphs(copy) for tensor in graph.initializer]
    constants = (node for node in nodes if node.op_type == "Constant" and node.attribute)
    weights += [(node.output[0], node.attribute[0].t) for node in constants]
    changed, external = False, 0
    for name, tensor in weights:
        count = math.prod(tensor.dims)
        if name in fixed or DTYPES.get(tensor.data_type) not in ULPS or count < 2:
            continue
        if external_data.is_external(tensor):
            if count > _EXTERNAL_COUNT or external == _EXTERNAL_TENSORS:
                continue
            external += 1
            external_data.inline(tensor, Path(case.model.path).parent)
        values = _values(tensor)
        for field in ("float_data", "double_data", "int32_data"):
            tensor.ClearField(field)
        tensor.raw_data = _moved(values, narrowed.get(name), seed).tobytes()
        changed = True

    def move(name: str, value: Value) -> Value:
        if name in fixed or value.dtype not in ULPS or not 1 < value.count <= _LARGEST:
            return value
        return arrays.store(_moved(arrays.load_tensor(value, blobs), narrowed.get(name), seed), blobs)

    data_sets = tuple(
        replace(data, inputs={name: move(name, value) for name, value in data.inputs.items()}, expected=None)
        for data in case.data_sets
    )
    return replace(
        case, model=models.write_runnable(copy, case.model) if changed else case.model, data_sets=data_sets
    )


def _cast_to(node: "pb.NodeProto") -> str:
    wanted = (entry.i for entry in node.attribute if entry.name == "to")
    return DTYPES.get(next(wanted, 0), "") if node.op_type == "Cast" and node.input else ""


def _fixed(nodes: Sequence["pb.NodeProto"]) -> set[str]:
    """The tensors to leave alone, followed back through operators that only pass values on."""
    waiting = []
    for node in nodes:
        deciding = node.op_type in _DECIDING or not is_float(_cast_to(node) or "float32")
        places = range(len(node.input)) if deciding else _STRUCTURAL.get(node.op_type, ())
        waiting += [node.input[place] for place in places if place < len(node.input)]
    sources = {name: node.input for node in nodes if node.op_type in _PASSING for name in node.output}
    fixed: set[str] = set()
    while waiting:
        if (name := waiting.pop()) not in fixed:
            fixed.add(name)
            waiting += sources.get(name, ())
    return fixed


def _values(tensor: "pb.TensorProto") -> Array:
    kind = arrays.numpy_dtype(DTYPES[tensor.data_type])
    if tensor.HasField("raw_data"):
        return np.frombuffer(tensor.raw_data, kind)
    if kind.itemsize == 2:
        return np.array(tensor.int32_data, np.uint16).view(kind)
    return np.array(tensor.float_data or tensor.double_data, kind)


def _moved(values: Array, narrowed: str | None, seed: int) -> Array:
    """Each value's step depends on its magnitude alone, as rounding does, so ties stay ties.

    Whole numbers and halves stay: they are exact, and often counts, masks or zeros. A tensor that the graph
    casts down moves by the steps of the narrower type, which would otherwise swallow the change.
    """
    dtype = values.dtype.name
    spare = max(0, arrays.mantissa_bits(dtype) - arrays.mantissa_bits(narrowed or dtype))
    reach = ULPS[narrowed if narrowed and spare else dtype]
    factors = np.random.default_rng(seed).integers(1 << 62, size=2, dtype=np.uint64) | np.uint64(1)
    result = values.reshape(-1).copy()
    for start in range(0, result.size, _CHUNK):
        part = result[start : start + _CHUNK]
        bits = part.view(f"i{part.itemsize}")
        mixed = (bits & np.iinfo(bits.dtype).max).astype(np.uint64) * factors[0]
        mixed = ((mixed ^ (mixed >> np.uint64(32))) * factors[1]) >> np.uint64(48)
        steps = (mixed.astype(np.int64) * (2 * reach + 1) >> 16) - reach
        moved = (bits + (steps << spare).astype(bits.dtype)).view(part.dtype)
        with np.errstate(all="ignore"):
            twice = part.astype(np.float64) * 2
            np.copyto(part, moved, where=np.isfinite(moved) & np.isfinite(twice) & (twice != np.rint(twice)))
    return result.reshape(values.shape)
