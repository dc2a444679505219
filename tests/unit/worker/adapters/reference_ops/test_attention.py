import numpy as np
import pytest

from support.attention import attend, in_heads
from support.reference_nodes import MICROSOFT, assert_close, floats, run_node

X, WEIGHTS, BIAS = floats(2, 3, 8), floats(8, 24) / 3, floats(24)
PARTS = np.split(X @ WEIGHTS, 3, axis=2)
QUERY, KEY, VALUE = (in_heads(part, 2) for part in np.split(X @ WEIGHTS + BIAS, 3, axis=2))
PAST = floats(2, 2, 2, 2, 4)
PRESENT = np.concatenate([PAST, [KEY, VALUE]], axis=3)


def all_keys(row, place):
    return range(3)


@pytest.mark.parametrize(
    ("mask", "keys_of"),
    [
        (None, all_keys),
        (np.int32([3, 2]), lambda row, place: range(3 - row)),
        (np.int32([[1, 0, 1], [0, 1, 1]]), lambda row, place: [row, 2]),
        (np.int32([np.eye(3)] * 2), lambda row, place: [place]),
    ],
)
def test_each_mask(mask, keys_of):
    want = attend(QUERY, KEY, VALUE, keys_of)
    assert_close(run_node("Attention", [X, WEIGHTS, BIAS, mask], MICROSOFT, num_heads=2), want)
    assert_close(run_node("MultiHeadAttention", [*PARTS, BIAS, mask], MICROSOFT, num_heads=2), want)


def test_ends_and_starts():
    got = run_node("Attention", [X, WEIGHTS, BIAS, np.int32([2, 3, 0, 1])], MICROSOFT, num_heads=2)
    assert_close(got, attend(QUERY, KEY, VALUE, lambda row, place: [row, row + 1]))


def test_a_causal_step_with_a_past_a_scale_and_a_bias():
    bias = floats(1, 2, 3, 5)
    want = attend(
        QUERY,
        *PRESENT,
        lambda row, place: range(place + 3),
        lambda products, row, head, place: products / 4 + bias[0, head, place],
    )
    settings = {"num_heads": 2, "unidirectional": 1, "scale": 0.25}
    y, present = run_node(
        "Attention", [X, WEIGHTS, BIAS, None, PAST, bias], MICROSOFT, ["y", "p"], **settings
    )
    assert_close(y, want)
    assert_close(present, PRESENT)
    y, *present = run_node(
        "MultiHeadAttention", [*PARTS, BIAS, None, bias, *PAST], MICROSOFT, "ykv", **settings
    )
    assert_close(y, want)
    assert_close(np.array(present), PRESENT)


def test_values_of_another_size():
    got = run_node(
        "Attention", [X, WEIGHTS[:, :20], BIAS[:20]], MICROSOFT, num_heads=2, qkv_hidden_sizes=[8, 8, 4]
    )
    assert_close(got, attend(QUERY, KEY, in_heads((X @ WEIGHTS + BIAS)[..., 16:20], 2), all_keys))


def test_cross_attention_to_a_cache():
    got = run_node("MultiHeadAttention", [PARTS[0], *PAST], MICROSOFT, num_heads=2)
    assert_close(got, attend(in_heads(PARTS[0], 2), *PAST, lambda row, place: range(2)))


def test_quantised_operands():
    x, weights = np.uint8(X * 20 + 100), np.int8(WEIGHTS * 40)
    scales = np.linspace(0.01, 0.02, 24, dtype=np.float32)
    inputs = [x, weights, BIAS, np.array(0.05, np.float32), scales, None, np.array(100, np.uint8)]
    parts = np.split((x - 100.0) * 0.05 @ (weights * scales) + BIAS, 3, axis=2)
    want = attend(*(in_heads(part, 2) for part in parts), all_keys)
    assert_close(run_node("QAttention", inputs, MICROSOFT, num_heads=2), want)


@pytest.mark.parametrize(
    ("mask", "settings"),
    [
        (np.int32([3, 0]), {}),
        (np.int32([[0, 1, 1]] * 2), {"unidirectional": 1}),
        (np.int32([3, 2]), {"mask_filter_value": -1.0}),
        (np.ones((2, 1, 3, 3), np.int32), {}),
        (None, {"do_rotary": 1}),
    ],
)
def test_what_is_unspecified_or_not_implemented_is_declined(mask, settings):
    with pytest.raises(NotImplementedError):
        run_node("Attention", [X, WEIGHTS, BIAS, mask], MICROSOFT, num_heads=2, **settings)
