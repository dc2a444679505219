import numpy as np
import pytest

from support.reference_nodes import MICROSOFT, assert_close, floats, run_node

X, SKIP = floats(2, 3, 4), floats(2, 3, 4, seed=1)
GAMMA, BETA, BIAS = floats(3, 4)
WORDS, POSITIONS, SEGMENTS = floats(6, 4), floats(5, 4), floats(2, 4)
IDS = np.int32([[5, 0, 2], [1, 1, 4]])
WITH_SUM = ["y", "", "", "sum"]


def layer_norm(x):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 0.5) * GAMMA + BETA


def embed(ids, mask, position_ids=None):
    inputs = [ids, ids % 2, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, np.int32(mask), position_ids]
    return run_node("EmbedLayerNormalization", inputs, MICROSOFT, ["y", "index", "sum"], epsilon=0.5)


@pytest.mark.parametrize("skip", [SKIP, SKIP[:1], SKIP[0]])
def test_skip_layer_normalization(skip):
    y, total = run_node(
        "SkipLayerNormalization", [X, skip, GAMMA, BETA, BIAS], MICROSOFT, WITH_SUM, epsilon=0.5
    )
    assert_close(total, X + skip + BIAS)
    assert_close(y, layer_norm(X + skip + BIAS))


def test_the_simplified_form_keeps_the_mean():
    y, total = run_node(
        "SkipSimplifiedLayerNormalization", [X, SKIP, GAMMA, BIAS], MICROSOFT, WITH_SUM, epsilon=0.5
    )
    assert_close(total, X + SKIP + BIAS)
    assert_close(y, total / np.sqrt((total**2).mean(axis=-1, keepdims=True) + 0.5) * GAMMA)


@pytest.mark.parametrize(("given", "positions"), [(None, [0, 1, 2]), (np.int32([[4, 2, 0]]), [4, 2, 0])])
def test_embeddings(given, positions):
    y, index, total = embed(IDS, [[1, 1, 1], [1, 0, 0]], given)
    assert_close(total, WORDS[IDS] + POSITIONS[positions] + SEGMENTS[IDS % 2])
    assert_close(y, layer_norm(total))
    assert_close(index, [3, 1], np.int32)


def test_a_mask_with_a_gap_is_declined_and_a_negative_id_is_an_error():
    with pytest.raises(NotImplementedError):
        embed(IDS, [[1, 0, 1], [1, 1, 1]])
    with pytest.raises(ValueError, match="negative"):
        embed(-IDS, np.ones((2, 3)))
