import threading

import pytest

from onnx_matrix import storage
from onnx_matrix.errors import InputError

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


def test_a_file_is_replaced_although_it_is_being_read(tmp_path):
    path = tmp_path / "record"
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        closing = threading.Timer(0.03, reader.close)
        closing.start()
        storage.write_atomically(path, b"new")
        closing.join()
    assert path.read_bytes() == b"new"
