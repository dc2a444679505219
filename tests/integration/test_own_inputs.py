"""Folders, globs and tables of inputs, with a copy of the model that is wrong only on the last sample."""

import numpy as np
import onnx
import pytest

import onnx_matrix
from support import ask, command, statuses, text_model

CELL = "ort@1.32.0"
AGAINST_THE_ORIGINAL = ("--golden", "original.onnx", "--on", CELL)


def capped(cap):
    return text_model(f"g (float[1,2] x) => (float[1,2] y) <float cap = {{{cap}}}> {{ y = Min(x, cap) }}")


@pytest.fixture
def home(tmp_path):
    """A folder whose own name would be a glob."""
    home = tmp_path / "work [1]"
    (home / "samples").mkdir(parents=True)
    onnx.save(capped(1000), home / "original.onnx")
    onnx.save(capped(100), home / "damaged.onnx")
    for number, size in enumerate((1, 2, 250)):
        np.savez(home / f"samples/{number}.npz", x=np.float32([[0.5, size]]))
    (home / "samples/._0.npz").write_bytes(b"left by macOS")
    (home / "rows.csv").write_text("a;b\n0,5;1\n0,5;2\n0,5;250\n")
    return home


@pytest.mark.parametrize(
    "inputs",
    ["samples", "samples/*.npz", "**/*.npz", "samples/0.npz samples/1.npz samples/2.npz", "rows.csv"],
)
def test_the_last_sample_is_used(home, inputs):
    models = ("original.onnx", "damaged.onnx")
    _, answer = ask("run", "--inputs", *inputs.split(), *models, *AGAINST_THE_ORIGINAL, cwd=home)
    assert statuses(answer) == {("original", CELL): "pass", ("damaged", CELL): "mismatch"}


def test_a_glob_from_init_is_relative_to_the_matrix(home):
    assert command("init", "damaged.onnx", "--inputs", "samples/*.npz", cwd=home).returncode == 0
    options = onnx_matrix.Options(golden=home / "original.onnx", results=home / "results")
    (result,) = onnx_matrix.run(home / "matrix.yaml", CELL, options).results
    assert result.status == "mismatch"
    assert "2.npz" in result.verdict.detail


def test_what_a_folder_holds_beside_its_samples_is_named(home):
    (home / "samples/labels.csv").write_text("1\n")
    _, answer = ask("run", "original.onnx", "--inputs", "samples", "--on", CELL, cwd=home)
    (note,) = answer["cases"][0]["notes"]
    assert "not read" in note
    assert "labels.csv" in note
    assert ".npz" not in note


def test_a_glob_that_matches_nothing_is_refused(home):
    code, answer = ask("run", "original.onnx", "--inputs", "samples/*.npy", "--on", CELL, cwd=home)
    assert code == 2
    assert "matches no file" in answer["error"]["remedy"]
