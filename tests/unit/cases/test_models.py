from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_matrix.cases import models
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.errors import UsageError
from support import read_case, text_model
from support.external_data import external_model
from support.sparse_weights import sparse_model

pytestmark = pytest.mark.usefixtures("empty_cache")
MODEL = text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")


def test_external_data_is_part_of_the_digest(tmp_path):
    before, _ = models.read(external_model(tmp_path))
    (tmp_path / "weights.bin").write_bytes(bytes(16))
    assert (
        before.external == ("weights.bin",)
        and models.read(tmp_path / "model.onnx")[0].digest != before.digest
    )


def test_a_path_that_is_not_text_is_refused(tmp_path):
    with pytest.raises(UsageError, match="not valid text"):
        models.read(tmp_path / "caf\udce9.onnx")


def test_a_sparse_initializer_is_neither_generated_nor_demanded(tmp_path):
    onnx.save(sparse_model(5), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", np.ones((2, 2), np.float32))
    generated = read_case(tmp_path / "net.onnx")
    brought = read_case(tmp_path / "net.onnx", inputs=(str(tmp_path / "x.npy"),))
    assert list(generated.data_sets[0].inputs) == list(brought.data_sets[0].inputs) == ["x"]


def test_a_model_as_it_was_read_has_the_digest_of_its_files(tmp_path):
    onnx.save(MODEL, tmp_path / "net.textproto")
    for path in (tmp_path / "net.textproto", external_model(tmp_path)):
        model, _ = models.read(path)
        assert model_digest(Path(model.path), model.external) == model.digest
