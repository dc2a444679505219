"""Attention, as exporters spell it out."""

import math

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.patterns.near_miss import NearMiss
from onnx_matrix.generator.patterns.normalisations import spelled_layer_norm
from onnx_matrix.generator.patterns.surroundings import cast
from onnx_matrix.generator.tensor import Tensor

_HEADS_FIRST = (0, 2, 1, 3)


def scaled_attention(graph: Builder, near: NearMiss) -> Tensor:
    """softmax(query @ key.T * scale + mask) @ value."""
    dtype = near.dtype()
    *batch, queries, width = near.shape(3, 4, 4, lowest_rank=2)
    keys = graph.choice([queries, width, graph.integer(1, 4)])
    query = graph.operand(dtype, (*batch, queries, width), -1, 1)
    key_batch = near.pick("broadcast", batch, [1] * len(batch), batch[1:])
    key = graph.operand(dtype, (*key_batch, keys, width), -1, 1)
    value = graph.operand(dtype, (*key_batch, keys, width))
    swapped = [*range(key.rank - 2), key.rank - 1, key.rank - 2]
    scales_first = graph.chance(0.3)
    if scales_first:
        query = near.with_scalar("Mul", query, 0.5)
    scores = graph.node("MatMul", query, graph.node("Transpose", key, perm=near.order(swapped)))
    if not scales_first:
        scores = near.with_scalar(graph.choice(["Div", "Mul"]), scores, math.sqrt(width))
    weights = graph.node("Softmax", _masked(graph, near, scores), axis=near.axis(-1, scores.rank))
    return graph.node("MatMul", weights, value)


def encoder_attention(graph: Builder, near: NearMiss) -> Tensor:
    """The attention of a BERT layer, from the normalisation before it to the residual sum after it."""
    # Its fusions date from before opset 14, and many do not know the later forms of its operators.
    graph.opset = min(graph.opset, near.pick("attribute", graph.integer(11, 13), graph.opset))
    graph.need_opset(11)
    batch = graph.integer(1, 2)
    heads = graph.integer(1, 2)
    width = graph.integer(2, 3)
    tokens = graph.choice([heads, width, 3])
    hidden = heads * width
    if graph.chance(0.4):
        x = _embeddings(graph, near, batch, tokens, hidden)
    else:
        x = graph.operand("float32", (batch, tokens, hidden), -1, 1)
    x = spelled_layer_norm(graph, NearMiss(graph, counts=[0]), x)

    def heads_of(order: tuple[int, ...]) -> Tensor:
        split = graph.node("Reshape", _dense(graph, near, x), shape=[0, 0, heads, width])
        return graph.node("Transpose", split, perm=near.order(order) if graph.chance(0.3) else list(order))

    scores = graph.node("MatMul", heads_of(_HEADS_FIRST), heads_of((0, 2, 3, 1)))
    scores = near.with_scalar("Div", scores, math.sqrt(width))
    scores = near.binary("Add", scores, _padding_mask(graph, near, x))
    weights = graph.node("Softmax", scores, axis=near.pick("axis", 3, -1, 2))
    mixed = graph.node("MatMul", weights, heads_of(_HEADS_FIRST))
    joined = graph.node("Reshape", graph.node("Transpose", mixed, perm=_HEADS_FIRST), shape=[0, 0, hidden])
    return graph.node("Add", _dense(graph, near, joined), x)


def rotary_embedding(graph: Builder, near: NearMiss) -> Tensor:
    """x * cos + (x with its halves exchanged, and one negated) * sin."""
    half = graph.integer(1, 4)
    shape = (graph.integer(1, 2), graph.integer(1, 3), graph.integer(1, 3), 2 * half)
    x = graph.operand(near.dtype(), shape)
    middle = near.pick("constant", half, half - 1, half + 1)
    first = graph.node("Slice", x, starts=[0], ends=[middle], axes=[3])
    second = graph.node("Slice", x, starts=[middle], ends=[2**63 - 1], axes=[3])
    parts = [graph.node("Neg", second), first]
    turned = graph.node("Concat", *near.pick("order", parts, parts[::-1]), axis=3)
    cosine, sine = (graph.operand(x.dtype, near.broadcast(x, (1, 1, *shape[2:])), -1, 1) for _ in range(2))
    return near.binary("Add", near.binary("Mul", near.again(x), cosine), near.binary("Mul", turned, sine))


def _masked(graph: Builder, near: NearMiss, scores: Tensor) -> Tensor:
    """Return the scores with some of them switched off by a sum or by a choice, or as they are."""
    if not scores.size or graph.chance(0.25):
        return scores
    kept = graph.array("bool", near.broadcast(scores, scores.shape[-2:]))
    # A row that keeps nothing has no softmax.
    kept[(..., 0) if kept.ndim else ()] = True
    lowest = graph.choice([-1e4, -math.inf, -2])
    if graph.chance(0.5):
        return near.binary("Add", scores, graph.parameter(np.where(kept, 0, lowest), scores.dtype, fed=0.6))
    return graph.node("Where", graph.parameter(kept, fed=0.6), scores, graph.constant(lowest, scores.dtype))


def _padding_mask(graph: Builder, near: NearMiss, x: Tensor) -> Tensor:
    """Add (1 - mask) * -10000, for a mask of the tokens that count."""
    batch, tokens, _ = x.shape
    kept = np.arange(tokens) < graph.numpy.integers(1, tokens, (batch, 1), endpoint=True)
    mask = graph.input(near.pick("order", kept, kept[:, ::-1]), graph.choice(["int64", "int32"]))
    for axis in (1, near.pick("axis", 2, 3)):
        mask = graph.node("Unsqueeze", mask, axes=[axis])
    dropped = graph.node("Sub", near.scalar(x, 1), cast(graph, mask, x.dtype))
    return graph.node("Mul", dropped, graph.constant(near.pick("constant", -1e4, -2, -100), x.dtype))


def _embeddings(graph: Builder, near: NearMiss, batch: int, tokens: int, hidden: int) -> Tensor:
    """Add the sum of the embeddings of each token's word, position and perhaps segment."""

    def looked_up(indices: Tensor) -> Tensor:
        table = near.constant(graph.array("float32", (4, hidden), -1, 1), "float32")
        return graph.node("Gather", table, indices)

    def fed_indices() -> Tensor:
        return graph.input(graph.array("int64", (batch, tokens), near.pick("axis", 0, -4), 3))

    positions = np.tile(np.arange(tokens), (batch, 1))
    positions = near.pick("constant", positions, positions + 1, positions[:, ::-1])
    total = graph.node("Add", looked_up(fed_indices()), looked_up(graph.constant(positions, "int64")))
    return graph.node("Add", total, looked_up(fed_indices())) if graph.chance(0.6) else total


def _dense(graph: Builder, near: NearMiss, x: Tensor) -> Tensor:
    product = graph.node("MatMul", x, near.weights(x, x.shape[-1:] * 2, -0.5, 0.5))
    return graph.node("Add", product, near.weights(x, x.shape[-1:], -1, 1))
