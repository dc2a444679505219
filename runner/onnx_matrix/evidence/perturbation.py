"""Copies of a case whose data is moved by a few units in the last place, and whose structure is not."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.arrays import Array
from onnx_matrix.cases import Case, models
from onnx_matrix.graph import external_data, products
from onnx_matrix.graph.proto import all_graphs, all_nodes, pb
from onnx_matrix.values import DTYPES, Values, is_float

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
DECIDING = {"ArgMax", "ArgMin", "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Hardmax", "Less"}
DECIDING |= {"LessOrEqual", "NonZero", "Round", "Sign", "TopK", "Unique", "BitCast"}
DECIDING |= {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
# These pass values on as they are.
_PASSING = {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze"}
_PASSING |= {"Tile", "Transpose", "Unsqueeze"}
_MAX_INPUT_VALUES = 1 << 26
_CHUNK = 1 << 18
# Of external data the host reads only small tensors, such as biases and the gains of norms.
_MAX_EXTERNAL_VALUES = 1 << 16
_MAX_EXTERNAL_TENSORS = 256


def perturb(case: Case, proto: "pb.ModelProto", seed: int) -> Case:
    """Return a copy of the case with its float weights and inputs moved. `proto` is its model, parsed."""
    copy = pb.ModelProto()
    copy.CopyFrom(proto)
    nodes = list(all_nodes(copy))
    fixed = _fixed_tensors(nodes)
    narrowed = _narrowed_tensors(nodes)
    weights = _movable_weights(copy, nodes, fixed)
    for name, tensor in weights:
        if external_data.is_external(tensor):
            external_data.inline(tensor, Path(case.model.path).parent)
        values = _values(tensor)
        for field in ("float_data", "double_data", "int32_data"):
            tensor.ClearField(field)
        tensor.raw_data = _move(values, narrowed.get(name), seed).tobytes()
    # A product may round its operand to int8 or not, so every other draw takes the other choice.
    rounding = [node for node in nodes if products.may_round(node)] if seed % 2 else []
    for node in rounding:
        products.forbid_rounding(node)
    data_sets = []
    for data_set in case.data_sets:
        inputs = _move_inputs(data_set.inputs, fixed, narrowed, seed)
        data_sets.append(replace(data_set, inputs=inputs, expected=None))
    model = models.write_runnable(copy, case.model) if weights or rounding else case.model
    return replace(case, model=model, data_sets=tuple(data_sets))


def _movable_weights(
    model: "pb.ModelProto", nodes: Sequence["pb.NodeProto"], fixed: set[str]
) -> list[tuple[str, "pb.TensorProto"]]:
    """Return the initializers and constants to move, each with its name in the graph."""
    weights = [(tensor.name, tensor) for graph in all_graphs(model) for tensor in graph.initializer]
    for node in nodes:
        if node.op_type == "Constant" and node.attribute:
            weights.append((node.output[0], node.attribute[0].t))
    movable = []
    external_tensors = 0
    for name, tensor in weights:
        count = math.prod(tensor.dims)
        if name in fixed or DTYPES.get(tensor.data_type) not in ULPS or count < 2:
            continue
        if external_data.is_external(tensor):
            if count > _MAX_EXTERNAL_VALUES or external_tensors == _MAX_EXTERNAL_TENSORS:
                continue
            external_tensors += 1
        movable.append((name, tensor))
    return movable


def _move_inputs(inputs: Values, fixed: set[str], narrowed: dict[str, str], seed: int) -> Values:
    blobs = storage.cached_blobs()
    moved = dict(inputs)
    for name, value in inputs.items():
        if name not in fixed and value.dtype in ULPS and 1 < value.count <= _MAX_INPUT_VALUES:
            array = _move(arrays.load_tensor(value, blobs), narrowed.get(name), seed)
            moved[name] = replace(arrays.store(array, blobs), items=value.items)
    return moved


def _cast_target(node: "pb.NodeProto") -> str:
    """Return the type that a Cast node casts to. Empty for any other node."""
    if node.op_type != "Cast" or not node.input:
        return ""
    target = next((attribute.i for attribute in node.attribute if attribute.name == "to"), 0)
    return DTYPES.get(target, "")


def _narrowed_tensors(nodes: Sequence["pb.NodeProto"]) -> dict[str, str]:
    """Return the tensors that move by the steps of a 16-bit float, such as one that they are cast to."""
    narrowed = {}
    for node in nodes:
        target = _cast_target(node)
        if target in ("float16", "bfloat16"):
            narrowed[node.input[0]] = target
        elif products.dequantises_in_blocks(node):
            # Only a fused kernel rounds its operand to int8. That moves it as such steps of its scales do.
            narrowed[node.input[1]] = "bfloat16"
        elif products.may_narrow(node):
            narrowed[node.input[2]] = "bfloat16"
    return narrowed


def _fixed_tensors(nodes: Sequence["pb.NodeProto"]) -> set[str]:
    """Return the tensors to leave alone, followed back through operators that only pass values on."""
    waiting = [name for node in nodes for name in _fixed_inputs(node)]
    sources = {name: node.input for node in nodes if node.op_type in _PASSING for name in node.output}
    fixed: set[str] = set()
    while waiting:
        name = waiting.pop()
        if name not in fixed:
            fixed.add(name)
            waiting += sources.get(name, ())
    return fixed


def _fixed_inputs(node: "pb.NodeProto") -> list[str]:
    """Return the node's inputs that must not move."""
    target = _cast_target(node)
    leaves_floats = bool(target) and not is_float(target)
    if node.op_type in DECIDING or leaves_floats:
        return list(node.input)
    return [node.input[place] for place in _STRUCTURAL.get(node.op_type, ()) if place < len(node.input)]


def _values(tensor: "pb.TensorProto") -> Array:
    """Return the values of a float tensor whose data is in the model, as a flat array."""
    dtype = arrays.numpy_dtype(DTYPES[tensor.data_type])
    if tensor.HasField("raw_data"):
        return np.frombuffer(tensor.raw_data, dtype)
    if dtype.itemsize == 2:
        return np.array(tensor.int32_data, np.uint16).view(dtype)
    return np.array(tensor.float_data or tensor.double_data, dtype)


def _move(values: Array, narrowed: str | None, seed: int) -> Array:
    """Return a copy with each value moved by a few units in the last place.

    Whole numbers and halves stay: they are exact, and often counts, masks or zeros. A tensor that the graph
    casts down to `narrowed` moves by the steps of that type, which would otherwise swallow the change.
    """
    dtype = values.dtype.name
    spare_bits = max(0, arrays.mantissa_bits(dtype) - arrays.mantissa_bits(narrowed or dtype))
    reach = ULPS[narrowed if narrowed and spare_bits else dtype]
    result = values.reshape(-1).copy()
    for start in range(0, result.size, _CHUNK):
        part = result[start : start + _CHUNK]
        bits = part.view(f"i{part.itemsize}")
        steps = _steps(bits, reach, seed) << spare_bits
        moved = (bits + steps.astype(bits.dtype)).view(part.dtype)
        with np.errstate(all="ignore"):
            twice = part.astype(np.float64) * 2
            is_inexact = np.isfinite(twice) & (twice != np.rint(twice))
            np.copyto(part, moved, where=is_inexact & np.isfinite(moved))
    return result.reshape(values.shape)


def _steps(bits: Array, reach: int, seed: int) -> Array:
    """Return a step from -reach to reach for each float, given by its bits.

    The step is a hash of the magnitude alone, as rounding depends on nothing else, so ties stay ties.
    """
    odd_factors = np.random.default_rng(seed).integers(1 << 62, size=2, dtype=np.uint64) | np.uint64(1)
    magnitudes = (bits & np.iinfo(bits.dtype).max).astype(np.uint64)
    mixed = magnitudes * odd_factors[0]
    mixed = (mixed ^ (mixed >> np.uint64(32))) * odd_factors[1]
    top_16_bits = (mixed >> np.uint64(48)).astype(np.int64)
    steps: Array = ((top_16_bits * (2 * reach + 1)) >> 16) - reach
    return steps
