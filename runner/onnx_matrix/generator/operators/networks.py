"""Whole layers of networks: recurrences, attention and losses."""

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators.entry import SINGLE, Entry, weights, with_length
from onnx_matrix.generator.tensor import Tensor, require

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_ACTIVATION_COUNTS = {"RNN": 1, "GRU": 2, "LSTM": 3}


def _recurrence(graph: Builder, operator: str, x: Tensor) -> None:
    steps, batch, width = x.shape
    require(steps <= 5 and np.abs(x.array).max() <= 4, "a recurrence that amplifies rounding")
    direction = graph.option("forward", "reverse", "bidirectional")
    passes = 2 if direction == "bidirectional" else 1
    hidden = graph.choice([1, 2, 3, 8, 9])
    rows = _GATES[operator] * hidden
    w = weights(graph, x, (passes, rows, width), -0.5, 0.5)
    r = weights(graph, x, (passes, rows, hidden), -0.5, 0.5)
    bias = graph.maybe(weights(graph, x, (passes, 2 * rows), -1, 1))
    lengths = graph.maybe(graph.parameter(graph.array("int32", [batch], 1, steps)), 0.4)
    states = [graph.maybe(weights(graph, x, (passes, batch, hidden), -1, 1))]
    attributes: dict[str, object] = {"direction": direction, "hidden_size": hidden}
    if operator == "LSTM":
        states.append(graph.maybe(weights(graph, x, (passes, batch, hidden), -1, 1)))
        states.append(graph.maybe(weights(graph, x, (passes, 3 * hidden), -1, 1), 0.3))
    if operator == "GRU":
        attributes["linear_before_reset"] = graph.option(0, 1)
    if graph.chance(0.3):
        count = passes * _ACTIVATION_COUNTS[operator]
        attributes["activations"] = graph.random.choices(["Sigmoid", "Tanh", "Relu"], k=count)
    outputs = graph.integer(1, 3 if operator == "LSTM" else 2)
    y, *_ = graph.nodes(operator, outputs, x, w, r, bias, lengths, *states, **attributes)
    if lengths:
        # Nothing says what lies beyond the end of a sequence.
        graph.node("Slice", y, starts=[0], ends=[int(lengths.array.min())])


def _attention(graph: Builder, operator: str, x: Tensor) -> None:
    batch, heads, length, size = x.shape
    require(batch * heads <= 8 and length <= 9 and np.abs(x.array).max() <= 4)
    key_heads = graph.choice([count for count in range(1, heads + 1) if heads % count == 0])
    # Where the causal mask lies in a matrix that is not square was settled long after the operator.
    is_causal = graph.option(0, 1)
    keys = length if is_causal else graph.integer(1, 5)
    value_size = graph.choice([size, 3])
    k = graph.operand(x.dtype, (batch, key_heads, keys, size), -1, 1)
    v = graph.operand(x.dtype, (batch, key_heads, keys, value_size))
    past = []
    if not is_causal and graph.chance(0.3):
        past = [graph.operand(x.dtype, with_length(tensor.shape, 2, 2), -1, 1) for tensor in (k, v)]
        keys += 2
    mask = _attention_mask(graph, x, keys) if graph.chance(0.6) else None
    attributes: dict[str, object] = {"is_causal": is_causal, "scale": graph.option(0.25, 1.0)}
    if not mask and not is_causal:
        # So was whether the cap comes before the masks.
        attributes["softcap"] = graph.option(2.0)
    operands = [x, k, v]
    if graph.chance(0.3):
        operands = [_with_heads_joined(graph, tensor) for tensor in operands]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    graph.nodes(operator, 3 if past else 1, *operands, mask, *past, **attributes)


def _attention_mask(graph: Builder, x: Tensor, keys: int) -> Tensor:
    """Add a mask that leaves every query the first key."""
    batch, heads, length, _ = x.shape
    leading = graph.choice([(), (1, 1), (batch, 1), (heads,), (batch, heads)])
    if graph.chance(0.5):
        return weights(graph, x, (*leading, length, keys))
    takes_part = graph.array("bool", (*leading, length, keys))
    takes_part[..., 0] = True
    return graph.parameter(takes_part, fed=0.6)


def _with_heads_joined(graph: Builder, x: Tensor) -> Tensor:
    return graph.node("Reshape", graph.node("Transpose", x, perm=[0, 2, 1, 3]), shape=[0, 0, -1])


def _rotary_embedding(graph: Builder, operator: str, x: Tensor) -> None:
    batch, heads, length, size = x.shape
    if size % 2:
        x = graph.node("Concat", x, x, axis=3)
        size *= 2
    rotated = graph.maybe(2 * graph.integer(1, size // 2))
    rows = length + 2
    positions = graph.maybe(graph.parameter(graph.array("int64", (batch, length), 0, rows - 1), fed=0.7))
    leading = (rows,) if positions else (batch, length)
    caches = [weights(graph, x, (*leading, (rotated or size) // 2), -1, 1) for _ in range(2)]
    attributes = {"rotary_embedding_dim": rotated, "interleaved": graph.option(0, 1)}
    if graph.chance(0.4):
        x = _with_heads_joined(graph, x)
        attributes["num_heads"] = heads
    graph.node(operator, x, *caches, positions, **attributes)


def _loss(graph: Builder, operator: str, x: Tensor) -> None:
    classes = x.shape[1]
    labels = graph.array("int64", (x.shape[0], *x.shape[2:]), 0, classes - 1)
    ignored = graph.option(0, -1, classes)
    if ignored is not None:
        labels[graph.array("bool", labels.shape)] = ignored
    targets = graph.parameter(labels, graph.dtype(("int32", "int64")), fed=0.7)
    class_weights = graph.maybe(weights(graph, x, [classes], 0.25, 2))
    count = graph.integer(1, 2) if operator == "SoftmaxCrossEntropyLoss" else 1
    reduction = graph.option("none", "sum", "mean")
    graph.nodes(operator, count, x, targets, class_weights, ignore_index=ignored, reduction=reduction)


ENTRIES = {
    "Attention": Entry(_attention, ("float32",), (4,), (-2, 2), takes_empty=False, weight=2),
    "GRU": Entry(_recurrence, ("float32",), (3,), (-2, 2), takes_empty=False),
    "LSTM": Entry(_recurrence, ("float32",), (3,), (-2, 2), takes_empty=False),
    "NegativeLogLikelihoodLoss": Entry(_loss, ("float32",), (2, 3, 4), takes_empty=False),
    "RNN": Entry(_recurrence, ("float32",), (3,), (-2, 2), takes_empty=False),
    "RotaryEmbedding": Entry(_rotary_embedding, SINGLE, (4,), takes_empty=False),
    "SoftmaxCrossEntropyLoss": Entry(_loss, ("float32",), (2, 3, 4), takes_empty=False),
}
