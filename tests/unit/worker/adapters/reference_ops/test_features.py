import numpy as np
import pytest

from support.reference_nodes import ML, assert_close, run_node

X = np.float32([[3, -4], [0, 0]])


@pytest.mark.parametrize(
    ("op", "attributes", "want"),
    [
        ("Binarizer", {"threshold": -4.0}, [[1, 0], [1, 1]]),
        ("Normalizer", {"norm": "MAX"}, [[1, -4 / 3], [0, 0]]),
        ("Normalizer", {"norm": "L1"}, [[3 / 7, -4 / 7], [0, 0]]),
        ("Normalizer", {"norm": "L2"}, [[0.6, -0.8], [0, 0]]),
        ("Scaler", {"offset": [1.0, 2.0], "scale": [2.0, 3.0]}, [[4, -18], [-2, -6]]),
        ("Scaler", {"offset": [1.0], "scale": [2.0]}, [[4, -10], [-2, -2]]),
        ("Imputer", {"imputed_value_floats": [7.0, 8.0], "replaced_value_float": 0.0}, [[3, -4], [7, 8]]),
    ],
)
def test_each_formula(op, attributes, want):
    assert_close(run_node(op, [X], ML, **attributes), want)


def test_an_imputer_replaces_nan_and_integers():
    got = run_node(
        "Imputer", [np.float32([[np.nan, 0]])], ML, imputed_value_floats=[7.0], replaced_value_float=np.nan
    )
    assert_close(got, [[7, 0]])
    got = run_node("Imputer", [np.int64([[-1, 0]])], ML, imputed_value_int64s=[7], replaced_value_int64=-1)
    assert_close(got, [[7, 0]], np.int64)


def test_integers_come_out_as_floats():
    x = np.int64([1, 3])
    assert_close(run_node("Normalizer", [x], ML, norm="L1"), [0.25, 0.75])
    assert_close(run_node("Scaler", [x], ML, offset=[0.5], scale=[0.5]), [0.25, 1.25])
    assert_close(run_node("FeatureVectorizer", [x, np.int64([[5]])], ML, inputdimensions=[2, 1]), [[1, 3, 5]])


def test_too_few_features_are_not_broadcast():
    with pytest.raises(ValueError, match="offset"):
        run_node("Scaler", [X[:, :1]], ML, offset=[1.0, 2.0], scale=[1.0, 1.0])


def test_the_evaluators_own_feature_extractor_is_right():
    assert_close(run_node("ArrayFeatureExtractor", [X, np.int64([1, 1, 0])], ML), [[-4, -4, 3], [0, 0, 0]])
