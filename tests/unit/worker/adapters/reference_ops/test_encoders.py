import numpy as np
import pytest

from support.reference_nodes import ML, assert_close, run_node

TEXTS = np.array([["b", "z"]], object)


@pytest.mark.parametrize("opset", [2, 4])
def test_a_nan_key_matches(opset):
    table = {"keys_floats": [1.0, np.nan], "values_int64s": [10, 20]}
    got = run_node("LabelEncoder", [np.float32([1, np.nan, 5])], ML, opset=opset, **table)
    assert_close(got, [10, 20, -1], np.int64)


def test_the_last_of_equal_keys_counts_from_opset_4_on():
    table = {"keys_strings": ["b", "b"], "values_floats": [1.0, 2.0], "default_float": 9.0}
    assert_close(run_node("LabelEncoder", [TEXTS], ML, opset=4, **table), [[2, 9]])
    with pytest.raises(NotImplementedError):
        run_node("LabelEncoder", [TEXTS], ML, opset=2, **table)


def test_a_negative_zero_is_declined_where_bits_are_compared():
    table = {"keys_floats": [0.0], "values_strings": ["zero"]}
    assert run_node("LabelEncoder", [np.float32([-0.0, 1])], ML, opset=4, **table).tolist() == [
        "zero",
        "_Unused",
    ]
    with pytest.raises(NotImplementedError):
        run_node("LabelEncoder", [np.float32([-0.0])], ML, opset=2, **table)


def test_tables_in_tensors():
    table = {
        "keys_tensor": np.array(["b"], object),
        "values_tensor": np.int16([3]),
        "default_tensor": np.int16([7]),
    }
    assert_close(run_node("LabelEncoder", [TEXTS], ML, opset=4, **table), [[3, 7]], np.int16)


@pytest.mark.parametrize(
    ("op", "table"),
    [
        ("LabelEncoder", {"classes_strings": ["a", "b"]}),
        ("CategoryMapper", {"cats_strings": ["b", "a"], "cats_int64s": [1, 0]}),
    ],
)
def test_strings_and_integers_map_both_ways(op, table):
    assert_close(run_node(op, [TEXTS], ML, default_int64=5, **table), [[1, 5]], np.int64)
    assert run_node(op, [np.int64([1, -1])], ML, default_string="?", **table).tolist() == ["b", "?"]


def test_one_hot():
    assert_close(run_node("OneHotEncoder", [TEXTS], ML, cats_strings=["a", "b"]), [[[0, 1], [0, 0]]])
    assert_close(
        run_node("OneHotEncoder", [np.float32([4.7, -1.5])], ML, cats_int64s=[-1, 4]), [[0, 1], [1, 0]]
    )
    with pytest.raises(ValueError, match="unknown category"):
        run_node("OneHotEncoder", [TEXTS], ML, cats_strings=["a", "b"], zeros=0)


def test_zip_map():
    x = np.float32([[1, 2], [3, 4]])
    assert run_node("ZipMap", [x], ML, classlabels_strings=["b", "a"]) == [{"b": 1, "a": 2}, {"b": 3, "a": 4}]
    assert run_node("ZipMap", [x[0]], ML, classlabels_int64s=[7, 5]) == [{7: 1, 5: 2}]
    with pytest.raises(ValueError, match="shape"):
        run_node("ZipMap", [x], ML, classlabels_int64s=[1, 2, 3])


def test_dict_vectorizer():
    x = {"a": np.float32(4), "c": np.float32(8), "unknown": np.float32(1)}
    assert_close(run_node("DictVectorizer", [x], ML, string_vocabulary=["a", "c", "b", "z"]), [[4, 8, 0, 0]])


def test_cast_map():
    numbers = {3: np.float32(-1.5), 1: np.float32(2.5)}
    assert_close(run_node("CastMap", [numbers], ML), [[2.5, -1.5]])
    got = run_node("CastMap", [numbers], ML, cast_to="TO_INT64", map_form="SPARSE", max_map=5)
    assert_close(got, [[0, 2, 0, -1, 0]], np.int64)
    assert_close(run_node("CastMap", [{2: "1.5", 0: "3"}], ML), [[3, 1.5]])
    with pytest.raises(NotImplementedError):
        run_node("CastMap", [numbers], ML, cast_to="TO_STRING")
