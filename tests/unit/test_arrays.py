import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.errors import StoredFileError


@pytest.fixture
def blobs(empty_cache):
    return storage.cached_blobs()


def test_chunks_cover_a_tensor_and_notice_a_short_blob(blobs):
    value = arrays.store(np.arange(10), blobs)
    assert [chunk.tolist() for chunk in arrays.chunks(value, blobs, 6)] == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9]]
    blobs.path(value.blob).write_bytes(b"short")
    for read in (lambda: list(arrays.chunks(value, blobs, 6)), lambda: arrays.load(value, blobs)):
        with pytest.raises(StoredFileError):
            read()


def test_floats_are_rounded_and_overflow_only_if_they_may(blobs):
    small = arrays.store(np.float32([0.1, np.inf]), blobs)
    rounded = arrays.cast_floats(small, "float16", blobs, may_overflow=False)
    assert rounded == arrays.store(np.float16([0.1, np.inf]), blobs)
    large = arrays.store(np.float32([1e9]), blobs)
    assert arrays.cast_floats(large, "float16", blobs, may_overflow=False) == large
    overflowed = arrays.cast_floats(large, "float16", blobs, may_overflow=True)
    assert overflowed == arrays.store(np.float16([np.inf]), blobs)
