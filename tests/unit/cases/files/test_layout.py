import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files import layout
from onnx_matrix.errors import InputError
from support import read_case, text_model, write_case

pytestmark = pytest.mark.usefixtures("empty_cache")
MODEL = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
X = np.float32([1, 2])
TWO_INPUTS = text_model("g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }")
A, B = np.float32([1, 2]), np.float32([3, 5])


def test_outputs_that_numpy_saved_are_expected(tmp_path):
    folder = write_case(tmp_path / "case", MODEL, [X])
    np.save(folder / "test_data_set_0/Output_0.npy", 7 * X)
    assert read_case(folder).data_sets[0].expected == {"y": arrays.store(7 * X, storage.cached_blobs())}


def test_a_gap_among_data_sets_loses_none_and_one_among_files_is_refused(tmp_path):
    for number in (0, 5):
        folder = write_case(tmp_path / "case", MODEL, [X], [-X], number)
    assert len(read_case(folder).data_sets) == 2
    (folder / "test_data_set_5/output_0.pb").rename(folder / "test_data_set_5/output_1.pb")
    with pytest.raises(InputError, match=r"output_1\.pb"):
        read_case(folder)


def test_an_output_that_is_listed_twice_cannot_have_two_values(tmp_path):
    twice = text_model("g (float[2] x) => (float[2] y, float[2] y) { y = Neg(x) }")
    assert read_case(write_case(tmp_path / "same", twice, [X], [-X, -X])).has_expected
    with pytest.raises(InputError, match="two files for 'y'"):
        read_case(write_case(tmp_path / "other", twice, [X], [X, -X]))


def test_keys_of_data_json_that_are_not_read_are_named(tmp_path):
    folder = write_case(tmp_path / "case", MODEL, [X])
    (folder / "data.json").write_text('{"abs_tol": 0, "rtol": 0.1, "model_name": "m"}')
    assert read_case(folder).notes == ("Warning: these keys of data.json are not read: abs_tol.",)


def test_a_case_survives_being_written(tmp_path, blobs):
    for number in (10, 2):
        folder = write_case(tmp_path / "case", TWO_INPUTS, [A * number, B], [A - B], number)
    (folder / "data.json").write_text('{"ATOL": "1e-3", "model_name": "x"}', encoding="utf-16")
    case = read_case(folder)
    assert [data.name[14:] for data in case.data_sets] == ["2", "10"] and case.tolerance == (1e-3, 0)
    layout.write_case(case, tmp_path / "copy", blobs)
    copy = read_case(tmp_path / "copy")
    assert (copy.model.digest, copy.tolerance) == (case.model.digest, case.tolerance)
    assert [(d.inputs, d.expected) for d in copy.data_sets] == [
        (d.inputs, d.expected) for d in case.data_sets
    ]


def save_inputs(folder, *named):
    for number, (name, array) in enumerate(named):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"test_data_set_0/input_{number}.pb")


def test_names_in_files_are_believed_over_numbers(tmp_path, blobs):
    save_inputs(write_case(tmp_path, TWO_INPUTS, []), ("b", B), ("a", A))
    assert read_case(tmp_path).data_sets[0].inputs["a"] == arrays.store(A, blobs)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ([("a", A)], r"input_1.pb for b: float32\[2\]"),
        ([("a", A), ("c", B)], "'c', which is not an input"),
        ([("b", A), ("", B)], "two files for 'b'"),
        ([("a", A[:1]), ("b", B)], r"expects a: float32\[2\]"),
        ([("a", np.array([0.1, 1])), ("b", B)], "Save it as float32"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(tmp_path, blobs, named, message):
    save_inputs(write_case(tmp_path, TWO_INPUTS, []), *named)
    with pytest.raises(InputError, match=message):
        read_case(tmp_path)


def test_outputs_in_only_some_data_sets_are_refused(tmp_path, blobs):
    write_case(tmp_path, TWO_INPUTS, [A, B], [A])
    with pytest.raises(InputError, match="test_data_set_1 has no output files"):
        read_case(write_case(tmp_path, TWO_INPUTS, [A, B], data_set=1))


@pytest.mark.parametrize(
    "text", ['{"atol": 1, "atol": 2}', '{"atol": -1}', '{"rtol": NaN}', '{"atol": true}', "[]", "{"]
)
def test_a_bad_tolerance_is_refused(tmp_path, text):
    (tmp_path / "data.json").write_text(text)
    with pytest.raises(InputError, match=r"data\.json"):
        layout.read_tolerance(tmp_path)
