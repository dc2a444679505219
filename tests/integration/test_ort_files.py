"""Files in ONNX Runtime's .ort format as cases. 1.20.1 folds a Pad into a pool wrongly as it converts."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_matrix import platforms
from onnx_matrix.cell import Cell
from onnx_matrix.errors import ModelError
from onnx_matrix.execution.pool import setup_of
from onnx_matrix.platforms import variables
from support import ask, read_case, statuses, text_model, write_case

NEW = "ort@1.32.0"
POOL = """g (float[1,1,n,5] x, int64[3] ids) => (float[1,1,n,5] y, float[3] picked)
    <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}, float[4] table = {1, 2, 3, 4}> {
    padded = Pad(x, pads)
    y = AveragePool<kernel_shape = [3, 3]>(padded)
    picked = Gather(table, ids) }"""
CONVERT = """import site, sys
packages, source, target, level = sys.argv[1:]
site.addsitedir(packages)
import onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
options.optimized_model_filepath = target
ort.InferenceSession(source, options)"""


def convert(source, target, level="ORT_DISABLE_ALL"):
    environment = platforms.prepare(*setup_of(Cell("ort", "1.20.1")), print)
    words = [environment.interpreter, "-I", "-S", "-c", CONVERT, environment.site, source, target, level]
    subprocess.run(words, env=variables.for_process(environment), check=True)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    onnx.save(text_model(POOL), folder / "pool.onnx")
    convert(folder / "pool.onnx", folder / "pool.ort")
    convert(folder / "pool.onnx", folder / "fused.ort", "ORT_ENABLE_BASIC")
    return folder


def test_conversions_are_judged_against_their_original_on_generated_inputs(home):
    cells = ("--on", NEW, "--on", "ort@1.12.1", "--on", "reference@1.22.0")
    code, answer = ask("run", "*.ort", "--golden", "pool.onnx", *cells, cwd=home)
    found = statuses(answer)
    assert (code, found.pop(("pool", NEW)), found.pop(("fused", NEW))) == (1, "pass", "mismatch")
    assert list(found.values()) == ["unsupported"] * 4
    assert "conversion cannot show" not in str(answer)


def test_a_file_that_is_its_own_golden_says_so(home):
    _, answer = ask("run", "fused.ort", "--on", NEW, cwd=home)
    assert "a fault of its conversion cannot show" in str(answer["cases"])
    assert "alone: no other runtime reads a .ort file" in str(answer["cases"])
    assert [(each["status"], each["reason"]) for each in answer["results"]] == [("pass", "runtime-alone")]


def test_generated_inputs_that_a_file_cannot_take_are_no_finding(home):
    code, answer = ask("run", "pool.ort", "--range", "ids=7..9", "--on", NEW, cwd=home)
    assert code == 2 and "cannot run the model on the generated inputs" in answer["error"]["message"]


def test_a_case_folder_holds_one_with_expected_outputs(tmp_path):
    model = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    for name, expected in (("right", [-1, 2]), ("wrong", [1, 2])):
        folder = write_case(tmp_path / "cases" / name, model, [np.float32([1, -2])], [np.float32(expected)])
        convert(folder / "model.onnx", folder / "model.ort")
        (folder / "model.onnx").unlink()
    _, answer = ask("run", "cases", "--on", NEW, cwd=tmp_path)
    assert statuses(answer) == {("right", NEW): "pass", ("wrong", NEW): "mismatch"}


def test_explain_finds_the_node_that_the_conversion_broke(home):
    code, answer = ask("explain", "fused.ort", "--golden", "pool.onnx", "--on", NEW, cwd=home)
    assert (code, answer["reduced"]["ops"]) == (1, ["AveragePool"])
    assert [node["op"] for node in answer["reduced"]["golden_nodes"]] == ["Pad", "AveragePool"]
    assert "no optimizer of that conversion can be named" in " ".join(answer["notes"])


def test_of_a_file_that_cannot_be_opened_the_inputs_and_outputs_are_read(home, tmp_path):
    data = (home / "pool.ort").read_bytes()
    (tmp_path / "odd.ort").write_bytes(data.replace(b"Gather\0", b"Gazzer\0"))
    model = read_case(tmp_path / "odd.ort").model
    assert (model.nodes, Path(model.path).name) == (0, "odd.ort")
    assert [port.describe() for port in model.inputs] == ["float32[1, 1, n, 5]", "int64[3]"]
    assert [port.name for port in model.outputs] == ["y", "picked"]


def test_a_truncated_file_is_called_so(home, tmp_path):
    (tmp_path / "cut.ort").write_bytes((home / "pool.ort").read_bytes()[:-200])
    with pytest.raises(ModelError, match="truncated or damaged"):
        read_case(tmp_path / "cut.ort")
