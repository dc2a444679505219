"""The nodes that draw random numbers: finding them, and giving each a seed.

The seed is an attribute of the node. ONNX Runtime's `set_seed` would not do: it adds the node's index to the
seed, and the index changes when a function is inlined, an optimised copy is saved or a submodel is cut out.
"""

import math
import zlib
from collections import Counter
from collections.abc import Collection

from onnx_matrix.graph.marks import DROPOUTS, RANDOM, constant_traits
from onnx_matrix.graph.ports import RandomNode, port_of
from onnx_matrix.graph.proto import all_graphs, all_nodes, pb
from onnx_matrix.graph.tensors import constant_of

_SEEDABLE = {"Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomUniform"}
# A float attribute holds every whole number below twice this.
_LEAST_SEED = 1 << 23
# So few draws may well all fall on one side of a threshold.
_FEW_DRAWS = 16


def may_draw(ops: Collection[str]) -> bool:
    """Whether a model with these operators can have a random node."""
    return not RANDOM.isdisjoint(ops) or not DROPOUTS.keys().isdisjoint(ops)


def add_seeds(model: "pb.ModelProto") -> bool:
    """Give a seed to each random node that lacks one. Return whether there was any."""
    ranks: Counter[str] = Counter()
    added = False
    for node in filter(_is_seedable, _drawing_nodes(model)):
        kind = _kind(node)
        ranks[kind] += 1
        if _attribute(node, "seed"):
            continue
        # Hashed, since a linear congruential generator starts alike from seeds that are close.
        seed = _LEAST_SEED + zlib.crc32(f"{kind}{ranks[kind]}".encode()) % _LEAST_SEED
        if kind == "Dropout":
            node.attribute.add(name="seed", type=pb.AttributeProto.INT, i=seed)
        else:
            node.attribute.add(name="seed", type=pb.AttributeProto.FLOAT, f=seed)
        added = True
    return added


def seeded_nodes(model: "pb.ModelProto") -> tuple[RandomNode, ...]:
    """Return the model's random nodes, or nothing unless the seed of every one is known."""
    nodes = _drawing_nodes(model)
    kinds = Counter(map(_kind, nodes))
    records = []
    for node in nodes:
        seed = _seed(node)
        if seed is None:
            return ()
        kind = _kind(node)
        name = node.output[0] if kinds[kind] > 1 else ""
        records.append(RandomNode(kind, seed, name, _may_be_double(model, node), _draws_few(model, node)))
    return tuple(records)


def _drawing_nodes(model: "pb.ModelProto") -> list["pb.NodeProto"]:
    """Return the random nodes at any depth, by name, which a copy keeps even if it reorders them."""
    functions = {(function.domain, function.name) for function in model.functions}
    candidates = []
    for node in all_nodes(model):
        if may_draw([node.op_type]) and node.output and (node.domain, node.op_type) not in functions:
            candidates.append(node)
    nodes = [node for node in candidates if node.op_type in RANDOM]
    dropouts = [node for node in candidates if node.op_type in DROPOUTS and _training_mode(node)]
    if dropouts:
        switched_off = _zero_constants(model)
        nodes += [node for node in dropouts if _training_mode(node) not in switched_off]
    return sorted(nodes, key=lambda node: (len(node.output[0]), node.output[0]))


def _training_mode(dropout: "pb.NodeProto") -> str:
    """Return the name of the input that switches a dropout on, or nothing if it has none."""
    position = DROPOUTS[dropout.op_type] + 1
    return dropout.input[position] if position < len(dropout.input) else ""


def _zero_constants(model: "pb.ModelProto") -> set[str]:
    """Return the scalar constants that are zero, and that no input can override."""
    zeros: set[str] = set()
    for graph in all_graphs(model):
        zeros.update(tensor.name for tensor in graph.initializer if constant_traits(tensor).zero)
    for node in all_nodes(model):
        is_constant = node.op_type == "Constant" and node.attribute
        if is_constant and constant_traits(constant_of(node.attribute[0])).zero:
            zeros.update(node.output)
    return zeros - {entry.name for entry in model.graph.input}


def _kind(node: "pb.NodeProto") -> str:
    return node.op_type.removesuffix("Like")


def _is_seedable(node: "pb.NodeProto") -> bool:
    return node.domain in ("", "ai.onnx") and _kind(node) in _SEEDABLE


def _attribute(node: "pb.NodeProto", name: str) -> "pb.AttributeProto | None":
    return next((entry for entry in node.attribute if entry.name == name), None)


def _seed(node: "pb.NodeProto") -> float | None:
    """Return the node's seed, or None if it has none of its own: a function's caller may leave one out."""
    attribute = _attribute(node, "seed")
    if not _is_seedable(node) or attribute is None or attribute.ref_attr_name:
        return None
    seed = float(attribute.i) if node.op_type == "Dropout" else attribute.f
    return seed if math.isfinite(seed) else None


def _may_be_double(model: "pb.ModelProto", node: "pb.NodeProto") -> bool:
    """Whether the node says that it draws float64, or else the model takes or holds that type."""
    stated = _attribute(node, "dtype")
    if stated and node.op_type.startswith("Random"):
        return stated.i == pb.TensorProto.DOUBLE
    if any(port_of(entry).dtype == "float64" for entry in model.graph.input):
        return True
    return any(tensor.data_type == pb.TensorProto.DOUBLE for tensor in model.graph.initializer)


def _draws_few(model: "pb.ModelProto", node: "pb.NodeProto") -> bool:
    """Whether the graph states that the node draws only a few numbers."""
    shape = _stated_shape(model, node)
    if shape is None:
        return False
    sizes = [size for size in shape if isinstance(size, int)]
    return len(sizes) == len(shape) and math.prod(sizes) < _FEW_DRAWS


def _stated_shape(model: "pb.ModelProto", node: "pb.NodeProto") -> Collection[int | str | None] | None:
    """Return the shape of the node's result, where the node or the main graph states it."""
    if shape := _attribute(node, "shape"):
        return shape.ints
    if node.op_type == "Multinomial":
        samples = _attribute(node, "sample_size")
        return [samples.i if samples else 1]  # of each row
    graph = model.graph
    source = node.input[0] if node.input else ""
    for tensor in graph.initializer:
        if tensor.name == source:
            return tensor.dims
    for other in graph.node:
        if other.op_type == "Constant" and other.attribute and source in other.output:
            return constant_of(other.attribute[0]).dims
    for entry in (*graph.input, *graph.value_info):
        if entry.name == source:
            return port_of(entry).shape
    return None
