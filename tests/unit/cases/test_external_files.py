import os
from pathlib import Path

import onnx
import pytest

from onnx_matrix.cases import models
from onnx_matrix.errors import ModelError
from support import read_case
from support.external_data import external_model, hub_snapshot
from support.systems import symlink

pytestmark = pytest.mark.usefixtures("empty_cache")
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 16\n"


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin", "ops.so"])
def test_lfs_pointers_are_named(tmp_path, name):
    path = external_model(tmp_path)
    (tmp_path / name).write_text(POINTER)
    with pytest.raises(ModelError, match=f"{name} is a Git LFS pointer"):
        read_case(path, libraries=(str(tmp_path / "ops.so"),))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"location": "gone.bin"}, "missing"),
        ({"location": "../beside.bin"}, "outside"),
        ({"location": "..\\beside.bin"}, "outside"),
        ({"location": "link.bin"}, "outside"),
        ({"location": "C:/beside.bin"}, "outside"),
        ({"location": ""}, "outside"),
        ({"offset": 4}, "truncated"),
        ({"length": 20}, "truncated"),
        ({"offset": -1}, "impossible"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, fields, message):
    path = external_model(tmp_path / "model", **fields)
    (tmp_path / "beside.bin").write_bytes(bytes(16))
    if fields.get("location") == "link.bin":
        symlink(tmp_path / "model/link.bin", "../beside.bin")
    with pytest.raises(ModelError, match=message):
        models.read(path)


def test_linked_data_becomes_plain_files_that_onnx_loads(tmp_path):
    plain, linked = external_model(tmp_path / "plain"), external_model(tmp_path / "linked")
    os.link(linked.with_name("weights.bin"), tmp_path / "second name")
    original, proto = models.read(plain)
    copies = [
        models.read(hub_snapshot(tmp_path / "hub"))[0],
        models.read(linked)[0],
        models.write(proto, original),
    ]
    assert Path(original.path) == plain
    for model in [*copies, original]:
        assert (
            model.digest == original.digest and len(onnx.load(model.path).graph.initializer[0].raw_data) == 16
        )
