import numpy as np
import pytest

from support.attention import attend, in_heads, rotate
from support.reference_nodes import MICROSOFT, assert_close, floats, run_node

PARTS = [floats(1, 3, 64), floats(1, 3, 32), floats(1, 3, 32, seed=1)]
QUERY, KEY, VALUE = (in_heads(part, part.shape[2] // 16) for part in PARTS)
PAST = floats(2, 1, 2, 2, 16)
SINKS = floats(4)


def run(parts, past, lengths, *more, **attributes):
    inputs = [*parts, *past, np.int32(lengths) - 1, np.array(max(lengths), np.int32), *more]
    return run_node(
        "GroupQueryAttention", inputs, MICROSOFT, "ykv", num_heads=4, kv_num_heads=2, **attributes
    )


def causal(row, place):
    return range(place + 1)


@pytest.mark.parametrize(
    ("attributes", "formula"),
    [
        ({}, {}),
        ({"local_window_size": 2}, {"keys_of": lambda row, place: range(place + 1)[-2:]}),
        ({"scale": 0.5, "softcap": 2.0}, {"adjust": lambda products, *_: 2 * np.tanh(products / 4)}),
        ({"smooth_softmax": 1}, {"sinks": [0] * 4}),
    ],
)
def test_a_first_prompt(attributes, formula):
    y, key, value = run(PARTS, [None, None], [3], **attributes)
    assert_close(y, attend(QUERY, KEY, VALUE, **{"keys_of": causal, **formula}))
    assert_close(np.array([key, value]), [KEY, VALUE])


def test_a_bias_and_sinks():
    bias = floats(1, 1, 3, 3)
    y, _, _ = run(PARTS, [None, None], [3], None, None, None, bias, SINKS)
    want = attend(QUERY, KEY, VALUE, causal, lambda products, *at: products / 4 + bias[0, 0, at[2]], SINKS)
    assert_close(y, want)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_packed_operands_are_rotated_from_the_end_of_the_past(interleaved):
    angles = floats(8, 8)
    packed = [np.concatenate(PARTS, axis=2), None, None]
    y, *present = run(
        packed, PAST, [5], np.cos(angles), np.sin(angles), do_rotary=1, rotary_interleaved=interleaved
    )
    query, key = (rotate(heads, angles[None, 2:5], interleaved) for heads in (QUERY, KEY))
    want = np.concatenate([PAST, [key, VALUE]], axis=3)
    assert_close(np.array(present), want)
    assert_close(y, attend(query, *want, lambda row, place: range(place + 3)))


def test_one_token_for_each_of_two_sequences_in_a_longer_buffer():
    parts = [part[0, :2, None] for part in PARTS]
    past = floats(2, 2, 2, 5, 16)
    want = past.copy()
    for row, length in enumerate([1, 3]):
        want[:, row, :, length] = [KEY[0, :, row], VALUE[0, :, row]]
        want[:, row, :, length + 1 :] = 0
    y, *present = run(parts, past, [2, 4])
    assert_close(np.array(present), want)
    assert_close(y, attend(in_heads(parts[0], 4), *want, lambda row, place: range(2 + 2 * row)))


def test_padded_queries_are_declined_and_a_missing_past_is_an_error():
    with pytest.raises(NotImplementedError):
        run(PARTS, [None, None], [2])
    with pytest.raises(ValueError, match="past tokens"):
        run(PARTS, PAST, [6])
