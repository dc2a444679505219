import hashlib
import os

import pytest

from onnx_matrix import storage


@pytest.mark.parametrize("size", [16, 2 << 20, 17 << 20])
def test_a_file_replaced_with_its_size_and_time_kept_gets_a_new_digest(tmp_path, empty_cache, size):
    file = tmp_path / "weights"
    file.write_bytes(b"a" * size)
    before = file.stat()
    storage.file_digest(file)
    file.write_bytes(b"b" * size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert storage.file_digest(file) == hashlib.sha256(b"b" * size).hexdigest()
