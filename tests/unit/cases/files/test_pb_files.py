import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files import pb_files
from onnx_matrix.errors import InputError
from onnx_matrix.values import DTYPES

A, B = np.float32([1, 2]), np.float32([3, 5])


@pytest.fixture
def blobs(empty_cache):
    return storage.cached_blobs()


@pytest.mark.parametrize("number", DTYPES, ids=DTYPES.values())
def test_pb_files_agree_with_onnx_for_every_type(tmp_path, blobs, number):
    dtype = arrays.numpy_dtype(DTYPES[number])
    array = (
        np.array([*"aé", "", "b", "c"], object)
        if dtype.hasobject
        else np.array([1, 2, -1, 1, 4]).astype(dtype)
    )
    array = np.abs([1, 2, 4, 8, 1]).astype(dtype) if "e8m0" in dtype.name else array
    wanted, path = arrays.store(array, blobs), tmp_path / "t.pb"
    for tensor in (numpy_helper.from_array(array, "t"), helper.make_tensor("t", number, [5], array)):
        onnx.save_tensor(tensor, path)
        assert pb_files.read(path, "tensor", blobs) == ("t", wanted)
    pb_files.write(path, "t", wanted, "tensor", blobs)
    assert arrays.store(numpy_helper.to_array(onnx.load_tensor(path)), blobs) == wanted


@pytest.mark.parametrize(
    ("kind", "item", "writer"),
    [
        ("sequence", [A, B], numpy_helper.from_list),
        ("sequence", [], numpy_helper.from_list),
        ("optional", A, numpy_helper.from_optional),
        ("optional", [A], numpy_helper.from_optional),
        ("optional", None, numpy_helper.from_optional),
        ("map", {np.int64(7): A, np.int64(-1): B}, numpy_helper.from_dict),
    ],
)
def test_containers_are_read_from_onnx_and_written_back(tmp_path, blobs, kind, item, writer):
    path, wanted = tmp_path / "c.pb", arrays.store(item, blobs)
    path.write_bytes(writer(item, "c").SerializeToString())
    assert pb_files.read(path, kind, blobs) == ("c", wanted)
    pb_files.write(path, "c", wanted, kind, blobs)
    assert pb_files.read(path, kind, blobs) == ("c", wanted)


def test_a_cut_tensor_is_refused_and_a_tensor_is_no_sequence(tmp_path, blobs):
    path, whole = tmp_path / "t.pb", numpy_helper.from_array(A, "t").SerializeToString()
    for kind, data in [("sequence", whole), *(("tensor", whole[:size]) for size in range(len(whole)))]:
        path.write_bytes(data)
        with pytest.raises(InputError, match="truncated or is not"):
            pb_files.read(path, kind, blobs)
