import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_matrix import storage
from onnx_matrix.cases.files import pb_files
from onnx_matrix.values import byte_size


@pytest.fixture
def blobs(empty_cache):
    return storage.cached_blobs()


def test_a_large_tensor_is_read_and_written_in_pieces(tmp_path, blobs):
    array = np.arange(4_000_000, dtype=np.float32)
    onnx.save_tensor(numpy_helper.from_array(array, "y"), tmp_path / "in.pb")
    tracemalloc.start()
    _, value = pb_files.read(tmp_path / "in.pb", "tensor", blobs)
    pb_files.write(tmp_path / "out.pb", "y", value, "tensor", blobs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4 and byte_size({"y": value}) == array.nbytes
    assert (tmp_path / "out.pb").read_bytes() == (tmp_path / "in.pb").read_bytes()
