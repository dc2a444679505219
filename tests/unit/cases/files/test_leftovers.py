"""Through `load_subjects`, which alone knows everything that a command uses."""

from pathlib import Path

import numpy as np
import pytest

from onnx_matrix.api import selection
from onnx_matrix.api.options import Options
from onnx_matrix.api.specs import load_specs
from support import text_model, write_case
from support.external_data import external_model

MODEL = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
X = np.float32([1, 2])


@pytest.fixture(autouse=True)
def _beside_a_case(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    write_case(Path("all/net"), MODEL, [X])


def put(name):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, X)
    elif path.suffix == ".npz":
        np.savez(path, y=X)
    else:
        path.write_bytes(MODEL.SerializeToString() if path.suffix == ".onnx" else b"\0")


def cases(*targets, **given):
    options = Options(**given)
    return [s.case for s in load_specs(selection.select(targets, (), options), options)]


def warnings(*targets, **given):
    notes = []
    for case in cases(*targets, **given):
        notes += [note for note in case.notes if note.startswith("Warning")]
    return " ".join(notes)


@pytest.mark.parametrize(
    "name",
    [
        "all/net/model_pooled.onnx",
        "all/net/model.ort",
        "all/net/fp16/deep/model.onnx",
        "all/net/outputs.npz",
        "all/net/output_0.pb",
        "all/net/expected.txt",
        "all/net/test_data_0/y.npy",
        "all/net/test_data_set_1.zip",
        "all/net/test_data_set_0/y.txt",
        "all/net/test_data_set_0/input_0.npy",
        "all/more/deep/other.onnx",
        "all/packed.tar.gz",
        "all/batch.npy",
    ],
)
def test_what_is_not_used_is_named_once(name):
    put(name)
    Path("matrix.yaml").write_text("cases: all/*")
    for targets in (["all"], ["all/*"], ["matrix.yaml"], sorted(Path("all").iterdir())):
        assert warnings(*targets).count(str(Path(name))) == 1


def test_litter_code_and_installed_packages_are_not_named():
    for name in ("README.md", "._model.onnx", "config.json", "make_inputs.py", "__MACOSX/a.onnx"):
        put(f"all/net/{name}")
    for name in ("net/test_data_set_0/._input_0.pb", "env/pyvenv.cfg", "env/a.onnx", "out/run/a.onnx"):
        put(f"all/{name}")
    assert warnings("all", results="all/out") == ""


def test_a_bundles_copies_of_its_model_and_data_are_not_named():
    put("all/net/model.onnxtxt")
    put("all/net/data.npz")
    assert "model.onnxtxt" in warnings("all/net")
    put("all/net/issue.md")
    assert warnings("all/net") == ""


def test_what_is_used_another_way_is_not_named():
    for name in ("other.onnx", "golden.onnx", "test_data_set_0/outputs.npz"):
        put(f"all/net/{name}")
    external_model(Path("all/large"))
    message = warnings("all", "all/net/other.onnx", golden="all/net/golden.onnx")
    assert "outputs.npz" in message and ".onnx" not in message and "weights" not in message
    assert "outputs.npz" not in warnings("all/net", golden="all/net/test_data_set_0/outputs.npz")


def test_data_sets_that_are_not_read_are_named():
    put("x.npy")
    assert "test_data_set_0." in warnings("all/net/model.onnx")
    assert "test_data_set_0." in warnings("all/net", inputs="x.npy")
    assert warnings("all/net/model.onnx", inputs="all/net") == ""


def test_a_folder_of_inputs_feeds_neither_litter_nor_outputs():
    for name in ("a.npy", "y.npy", "output_0.npy", "b.npz", "c.json", "more/d.npy"):
        put(f"data/{name}")
    Path("data/._a.npy").write_bytes(b"\0\5\x16\7")
    (case,) = cases("all/net", inputs="data")
    assert len(case.data_sets) == 1
    assert all(name in str(case.notes) for name in ("y.npy", "output_0.npy", "b.npz", "c.json", "more"))


def test_a_matrixs_inputs_are_named_when_a_flag_generates_others():
    put("x.npy")
    put("net.onnx")
    Path("matrix.yaml").write_text("cases: {model: net.onnx, inputs: x=x.npy}")
    assert warnings() == "" and "x.npy" in warnings(seed=3)


def test_data_and_leftovers_can_have_names_that_are_not_text():
    try:
        Path("all/net/test_data_set_0").rename("all/net/test_data_set_\udce9")
    except OSError:
        pytest.skip("this file system takes only names that are text")
    put("all/net/caf\udce9.onnx")
    (case,) = cases("all")
    assert b"caf" in case.notes[0].encode() and case.data_sets[0].name.encode()
