import pytest

from onnx_matrix import storage
from onnx_matrix.errors import StoredFileError


@pytest.mark.parametrize("put", [storage.Blobs.put, lambda blobs, data: blobs.put_chunks([data])])
def test_a_blob_that_is_zeroed_at_full_size_is_absent_until_it_is_put_again(tmp_path, put):
    name = put(storage.Blobs(tmp_path), b"values")
    (tmp_path / name).write_bytes(bytes(6))
    blobs = storage.Blobs(tmp_path)
    assert not blobs.has(name)
    with pytest.raises(StoredFileError, match="damaged"):
        storage.Blobs(tmp_path / "results").take(blobs, name)
    put(blobs, b"values")
    assert blobs.checked_path(name).read_bytes() == b"values"
