import math

import numpy as np
import pytest

from support.reference_nodes import MICROSOFT, assert_close, floats, run_node, sigmoid

X = floats(3, 4) * 2
BIAS = floats(4)


def exact_gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def fast_gelu(x):
    return 0.5 * x * (1 + np.tanh(0.797885 * x + 0.035677 * x**3))


@pytest.mark.parametrize(
    ("op", "inputs", "want"),
    [
        ("Gelu", [X], exact_gelu(X)),
        ("BiasGelu", [X, BIAS], exact_gelu(X + BIAS)),
        ("FastGelu", [X], fast_gelu(X)),
        ("FastGelu", [X, BIAS], fast_gelu(X + BIAS)),
        ("QuickGelu", [X], X * sigmoid(1.702 * X)),
    ],
)
def test_each_gelu(op, inputs, want):
    assert_close(run_node(op, inputs, MICROSOFT), want)


@pytest.mark.parametrize(
    ("op", "flags", "formula"),
    [
        ("FusedMatMul", [], "bik,bkj"),
        ("FusedMatMul", ["transA"], "bki,bkj"),
        ("TransposeMatMul", ["transB"], "bik,bjk"),
        ("FusedMatMul", ["transBatchA"], "ibk,bkj"),
        ("FusedMatMul", ["transBatchB", "transB"], "bik,jbk"),
    ],
)
def test_a_product_with_transposed_operands(op, flags, formula):
    a, b = floats(3, 3, 3), floats(3, 3, 3, seed=1)
    got = run_node(op, [a, b], MICROSOFT, alpha=0.5, **dict.fromkeys(flags, 1))
    assert_close(got, np.einsum(f"{formula}->bij", a, b) / 2)


def test_gemm_with_an_activation():
    b, c = floats(2, 4), floats(2)
    settings = {"alpha": 0.5, "beta": 2.0, "transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.25}
    total = X @ b.T / 2 + 2 * c
    assert_close(run_node("FusedGemm", [X, b, c], MICROSOFT, **settings), np.maximum(total, total / 4))


def test_a_conv_adds_z_before_its_activation():
    x, w, bias, z = floats(1, 1, 1, 5), np.float32([[[[1, -2]]]]), np.float32([0.5]), floats(1, 1, 1, 2)
    settings = {"strides": [1, 2], "activation": "Clip", "activation_params": [-1.0, 6.0]}
    want = np.clip(x[..., 0:4:2] - 2 * x[..., 1:4:2] + 0.5 + z, -1, 6)
    assert_close(run_node("FusedConv", [x, w, bias, z], MICROSOFT, **settings), want)


def test_distances():
    a, b = np.float32([[0, 0], [3, 0]]), np.float32([[3, 4]])
    assert_close(run_node("CDist", [a, b], MICROSOFT, metric="sqeuclidean"), [[25], [16]])
    assert_close(run_node("CDist", [a, b], MICROSOFT, metric="euclidean"), [[5], [4]])
    with pytest.raises(NotImplementedError):
        run_node("CDist", [a, b], MICROSOFT, metric="cosine")
