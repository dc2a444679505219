import numpy as np
import pytest

from support.attention import in_heads, rotate
from support.reference_nodes import MICROSOFT, assert_close, floats, run_node

X = floats(2, 3, 16)
POSITIONS = np.int64([[0, 1, 2], [5, 3, 3]])


def run(x, positions, angles, **attributes):
    return run_node(
        "RotaryEmbedding", [x, positions, np.cos(angles), np.sin(angles)], MICROSOFT, **attributes
    )


@pytest.mark.parametrize("interleaved", [0, 1])
def test_heads_that_are_split_or_not(interleaved):
    angles = floats(6, 4)
    want = rotate(in_heads(X, 2), angles[POSITIONS], interleaved)
    assert_close(run(in_heads(X, 2), POSITIONS, angles, interleaved=interleaved), want)
    assert_close(in_heads(run(X, POSITIONS, angles, interleaved=interleaved), 2), want)


def test_a_part_of_each_head_from_an_offset():
    angles = floats(6, 2)
    got = run(X, np.int64([2]), angles, num_heads=2, rotary_embedding_dim=4)
    assert_close(in_heads(got, 2), rotate(in_heads(X, 2), angles[None, 2:5]))
