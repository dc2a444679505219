import bz2
import gzip
import lzma
import shutil

import numpy as np
import onnx
import pytest

from onnx_matrix.cases import models
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.errors import ModelError
from support import read_case, text_model, write_case

pytestmark = pytest.mark.usefixtures("empty_cache")
MODEL = text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
SUFFIXES = [*file_kinds.ONNX_SUFFIXES, *file_kinds.SHARED_SUFFIXES]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_that_onnx_saves_is_read(tmp_path, suffix):
    path = tmp_path / f"net{suffix}"
    onnx.save(MODEL, path)
    assert file_kinds.is_model(path)
    assert onnx.load(models.read(path)[0].path).graph.node == MODEL.graph.node


@pytest.mark.parametrize("suffix", [".json", ".textproto"])
def test_text_models_are_read_as_windows_saves_them(tmp_path, suffix):
    path = tmp_path / f"net{suffix}"
    onnx.save(MODEL, path)
    digest = models.read(path)[0].digest
    path.write_text(path.read_text(), encoding="utf-16", newline="\r\n")
    assert file_kinds.is_model(path) and models.read(path)[0].digest == digest


@pytest.mark.parametrize(
    ("name", "text"),
    [("config.json", '{"layers": 2}'), ("list.json", "[1]"), ("config.pbtxt", 'platform: "onnx"')],
)
def test_other_text_is_no_model(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert not file_kinds.is_model(tmp_path / name)
    with pytest.raises(ModelError, match="is not an ONNX model in the"):
        models.read(tmp_path / name)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_a_packed_case_is_called_an_archive(tmp_path, kind):
    folder = write_case(tmp_path / "case", MODEL, [np.float32([1, 2])])
    with pytest.raises(ModelError, match=r"archive\. Unpack it"):
        read_case(shutil.make_archive(str(tmp_path / "packed"), kind, folder))


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_a_compressed_model_is_called_an_archive_under_any_name(tmp_path, library):
    (tmp_path / "net.onnx").write_bytes(library.compress(MODEL.SerializeToString()))
    with pytest.raises(ModelError, match=r"archive\. Unpack it"):
        models.read(tmp_path / "net.onnx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("net.ort", MODEL.SerializeToString(), r"not in ONNX Runtime's \.ort format"),
        ("batch.npz", b"PK\x03\x04rest", "--inputs"),
        ("net.pt", b"PK\x03\x04rest", "Export the model to ONNX"),
        ("README.md", b"# Cases\n", "Name a model file"),
    ],
)
def test_sound_files_of_other_kinds_are_not_called_truncated(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=message) as refusal:
        models.read(tmp_path / name)
    assert "truncated" not in str(refusal.value)


def test_a_producer_whose_name_starts_like_the_mark_of_an_ort_file_is_no_such_file(tmp_path):
    model = onnx.ModelProto(producer_name="ORTModule")
    model.MergeFrom(MODEL)
    onnx.save(model, tmp_path / "net.onnx")
    assert (tmp_path / "net.onnx").read_bytes()[4:8] == b"ORTM"
    assert models.read(tmp_path / "net.onnx")[0].ops == ("Relu",)


def test_a_cut_at_any_byte_is_refused(tmp_path):
    graph = "g (float[2] x) => (float[2] y) { t = Relu(x) y = com.microsoft.Gelu(t) }"
    whole = text_model(graph, domains=', "com.microsoft" : 1').SerializeToString()
    for size in range(len(whole)):
        (tmp_path / "m.onnx").write_bytes(whole[:size])
        with pytest.raises(ModelError, match="truncated"):
            models.read(tmp_path / "m.onnx")


def test_text_syntax_is_the_same_model_however_it_was_saved(tmp_path):
    model = text_model("g (float[n, 2] x) => (float[n, 2] y) {\n y = Relu(x)\n}")
    (tmp_path / "m.ONNXTXT").write_text(onnx.printer.to_text(model), encoding="utf-16", newline="\r\n")
    read, _ = models.read(tmp_path / "m.ONNXTXT")
    assert (
        onnx.load(read.path).graph.node == model.graph.node and read.inputs[0].describe() == "float32[n, 2]"
    )
    (tmp_path / "bad.onnxtxt").write_text("g (float[2] x) => {")
    with pytest.raises(ModelError, match="line: 1"):
        models.read(tmp_path / "bad.onnxtxt")
