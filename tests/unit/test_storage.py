import hashlib
import os

import pytest

from onnx_matrix import storage
from onnx_matrix.errors import InputError, StoredFileError

MATRIX = "cases: [{}]\n# {}\nruntimes:\n  - name: onnxruntime\n"


@pytest.mark.parametrize(
    ("encoding", "name", "remark"),
    [
        ("cp1252", "modèle", "Größe prüfen"),
        ("cp1251", "модель", "проверка перед выпуском"),
        ("cp932", "モデル", "日本語のコメント"),
        ("utf-8", "模型, señal", "проверка"),
        ("utf-8-sig", "modèle", "—"),
        ("utf-16", "модель", "é"),
        ("utf-32", "modèle", "é"),
    ],
)
def test_text_is_read_as_it_was_saved(tmp_path, encoding, name, remark):
    text = MATRIX.format(name, remark)
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert storage.read_text(tmp_path / "file") == text


def test_data_is_never_read_by_a_guess(tmp_path):
    odd = '{"x": ["İ", "ñ", "\u200b", "ÀÉÎ✓"]}'
    (tmp_path / "file").write_text(odd, encoding="utf-8")
    assert storage.read_text(tmp_path / "file", storage.UNICODE) == odd
    (tmp_path / "file").write_text('{"x": ["é"]}', encoding="cp1252")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        storage.read_text(tmp_path / "file", storage.UNICODE)


@pytest.mark.parametrize("size", [16, 2 << 20, 17 << 20])
def test_a_file_replaced_with_its_size_and_time_kept_gets_a_new_digest(tmp_path, empty_cache, size):
    file = tmp_path / "weights"
    file.write_bytes(b"a" * size)
    before = file.stat()
    storage.file_digest(file)
    file.write_bytes(b"b" * size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert storage.file_digest(file) == hashlib.sha256(b"b" * size).hexdigest()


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
