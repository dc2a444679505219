"""Attention and rotation by their textbook formulas, one query at a time."""

import numpy as np

from support.reference_nodes import softmax


def in_heads(hidden, count):
    return np.stack(np.split(hidden, count, axis=2), axis=1)


def attend(query, key, value, keys_of, adjust=None, sinks=None):
    """The operands are in heads. `keys_of(row, place)` lists the keys that a query sees.

    `adjust(products, row, head, place)` turns a query's products with all keys into its scores.
    """
    batch, count, length, size = query.shape
    group = count // key.shape[1]
    y = np.zeros((batch, length, count, value.shape[3]))
    for row, head, place in np.ndindex(batch, count, length):
        products = key[row, head // group] @ query[row, head, place]
        scores = adjust(products, row, head, place) if adjust else products / np.sqrt(size)
        seen = list(keys_of(row, place))
        sink = [] if sinks is None else [sinks[head]]
        weights = softmax([*scores[seen], *sink])[: len(seen)]
        y[row, place, head] = weights @ value[row, head // group, seen]
    return y.reshape(batch, length, -1)


def rotate(heads, angles, interleaved=False):
    """Multiply pairs, as complex numbers, by turns of `angles`, which are [batch, position, pair]."""
    count = angles.shape[-1]
    real = np.arange(count) * (2 if interleaved else 1)
    imaginary = real + (1 if interleaved else count)
    turned = (heads[..., real] + 1j * heads[..., imaginary]) * np.exp(1j * angles[:, None])
    result = heads.copy()
    result[..., real], result[..., imaginary] = turned.real, turned.imag
    return result
