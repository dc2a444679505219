import numpy as np
import pytest

from support.reference_nodes import ML, assert_close, floats, run_node, sigmoid

X = floats(6, 2)
VECTORS = floats(3, 2)
KERNELS = {
    "LINEAR": lambda x, v: x @ v,
    "POLY": lambda x, v: (x @ v / 2 + 1) ** 3,
    "RBF": lambda x, v: np.exp(-((x - v) ** 2).sum(axis=1) / 2),
    "SIGMOID": lambda x, v: np.tanh(x @ v / 2 + 1),
}


def classify(labels, coefficients, rho, **attributes):
    """Each class has one support vector."""
    return run_node(
        "SVMClassifier",
        [X],
        ML,
        ["label", "scores"],
        classlabels_ints=labels,
        vectors_per_class=[1] * len(labels),
        support_vectors=VECTORS[: len(labels)].ravel().tolist(),
        coefficients=coefficients,
        rho=rho,
        kernel_params=[0.0, 0.0, 0.0],
        **attributes,
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_regressor_with_each_kernel(kernel):
    model = {"support_vectors": VECTORS.ravel().tolist(), "n_supports": 3, "coefficients": [1.0, -2.0, 0.5]}
    model |= {"rho": [0.25], "kernel_type": kernel, "kernel_params": [0.5, 1.0, 3.0]}
    first, second, third = (KERNELS[kernel](X, vector) for vector in VECTORS)
    want = np.c_[first - 2 * second + third / 2 + 0.25]
    assert_close(run_node("SVMRegressor", [X], ML, **model), want)
    assert_close(run_node("SVMRegressor", [X], ML, one_class=1, **model), np.sign(want))


def test_a_regressor_without_support_vectors_is_linear():
    got = run_node(
        "SVMRegressor", [X], ML, coefficients=[1.0, -2.0], rho=[3.0], kernel_params=[0.0, 0.0, 0.0]
    )
    assert_close(got, X @ [[1], [-2]] + 3)


def test_three_classes_vote_in_pairs():
    a, b, c = VECTORS @ X.T
    want = np.c_[a - 2 * b + 0.5, 4 * a - 3 * c, 5 * b - 6 * c - 0.5]
    labels, scores = classify([7, 8, 9], [1.0, -2.0, -3.0, 4.0, 5.0, -6.0], [0.5, 0.0, -0.5])
    assert_close(scores, want)
    for label, winners in zip(labels, np.where(want > 0, [7, 7, 8], [8, 9, 9]), strict=True):
        assert label == np.bincount(winners).argmax()


def test_two_classes_have_a_margin_or_a_probability():
    margin = X @ (VECTORS[0] - VECTORS[1]) + 0.25
    labels, scores = classify([7, 8], [1.0, -1.0], [0.25])
    assert labels.tolist() == np.where(margin > 0, 7, 8).tolist()
    assert_close(scores, np.c_[-margin, margin])
    _, probabilities = classify([7, 8], [1.0, -1.0], [0.25], prob_a=[-2.0], prob_b=[0.5])
    np.testing.assert_allclose(probabilities, sigmoid(np.c_[2 * margin - 0.5, 0.5 - 2 * margin]), atol=5e-3)


def test_pairwise_probabilities_that_agree_give_back_those_of_the_classes():
    odds = np.log([0.5 / 0.3, 0.5 / 0.2, 0.3 / 0.2]).tolist()
    _, probabilities = classify([7, 8, 9], [0.0] * 6, odds, prob_a=[-1.0] * 3, prob_b=[0.0] * 3)
    np.testing.assert_allclose(probabilities, [[0.5, 0.3, 0.2]] * len(X), atol=5e-3)
