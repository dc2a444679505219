import numpy as np
import pytest

from support.reference_nodes import ML, assert_close, run_node, sigmoid, softmax

X = np.float32([[1, 2], [3, -1]])
MODEL = {"coefficients": [1.0, 0.0, -1.0, 2.0], "intercepts": [0.5, -0.5]}
SCORES = np.array([[1.5, 2.5], [3.5, -5.5]])


@pytest.mark.parametrize(
    ("transform", "function"), [("NONE", np.array), ("LOGISTIC", sigmoid), ("SOFTMAX", softmax)]
)
def test_scores_and_labels(transform, function):
    got = run_node("LinearRegressor", [X], ML, targets=2, post_transform=transform, **MODEL)
    assert_close(got, function(SCORES))
    settings = {"classlabels_strings": ["a", "b"], "post_transform": transform, **MODEL}
    labels, scores = run_node("LinearClassifier", [X.astype(np.int64)], ML, ["label", "scores"], **settings)
    assert labels.tolist() == ["b", "a"]
    assert_close(scores, function(SCORES))


def test_a_single_score_for_two_classes_is_declined():
    with pytest.raises(NotImplementedError):
        run_node(
            "LinearClassifier", [X], ML, ["label", "scores"], coefficients=[1.0, 2.0], classlabels_ints=[0, 1]
        )
