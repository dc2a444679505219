import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.errors import InputError
from support import read_case, text_model, write_case

pytestmark = pytest.mark.usefixtures("empty_cache")
MODEL = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
X = np.float32([1, 2])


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
    assert read_case(folder).notes == ("Warning: only atol and rtol are read from data.json, not abs_tol.",)
