import numpy as np
import pytest

from onnx_matrix.hunts.declared_limits import needs_more_than_32_bits, reads_like_a_refusal
from support.screening import sample


@pytest.mark.parametrize(
    ("message", "is_like_one"),
    [
        ("'Cubic' mode only support 2-D inputs", True),
        ("Pad should be smaller than kernel.", True),
        ("Should be unreachable if CanRemoveNodeAndMergeEdges is in sync with the logic here.", False),
        ("Node 'must' failed: right operand cannot broadcast on dim 0", False),
    ],
)
def test_which_errors_read_like_a_refusal(message, is_like_one):
    assert reads_like_a_refusal(message) == is_like_one


@pytest.mark.parametrize(
    ("node", "constant", "x", "is_wide"),
    [
        ("Max(x, c)", 1, np.int64([-(2**31), 2**31 - 1]), False),
        ("Max(x, c)", 1, np.int64([0, 2**31]), True),
        ("Max(x, c)", -(2**31) - 1, np.int64([0, 1]), True),
        ("Slice(x, c, c)", 2**63 - 1, np.int64([0, 1]), False),
        ("Slice(x, c, c)", 1, np.float64([0, 1]), True),
    ],
)
def test_which_samples_need_more_than_32_bits(node, constant, x, is_wide):
    graph = f"g (int64[2] x) => (int64[N] y) <int64[1] c = {{{constant}}}> {{ y = {node} }}"
    assert needs_more_than_32_bits(sample(graph, {"x": x}, {})) == is_wide
