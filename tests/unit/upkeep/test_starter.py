import re

import onnx
import pytest
import yaml

from onnx_matrix.cases import Generation, InputRule
from onnx_matrix.upkeep.starter import starter_matrix
from support import read_case, text_model

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize("name", ["x", "no", "1.5", "a: b #c", 'q"\\', "two\nlines\u2028\x85\x7f", "入力 😀"])
def test_the_commented_settings_are_valid_whatever_the_names(tmp_path, name):
    model = text_model("g (float[n, 3] x) => (float[n, 3] y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    onnx.save(model, tmp_path / "my model.onnx")
    text = starter_matrix(tmp_path / "my model.onnx", tmp_path / "ci" / "matrix.yaml", ())
    assert yaml.safe_load(text)["cases"] == [{"model": "../my model.onnx", "inputs": {"seed": 0}}]
    assert yaml.safe_load(text)["runtimes"][0]["threads"] == [1, 0]
    entry = yaml.safe_load(re.sub(r"# (dims|shapes|ranges|tolerance):", r"\1:", text))["cases"][0]
    inputs = entry["inputs"]
    rule = InputRule(tuple(inputs["shapes"][name]), tuple(inputs["ranges"][name]))
    case = read_case(tmp_path / "my model.onnx", generation=Generation(0, 1, inputs["dims"], {name: rule}))
    assert case.data_sets[0].inputs[name].shape == (2, 3)
    assert entry["tolerance"] == {"y": {"atol": 1e-4, "rtol": 1e-3}}


def test_input_files_are_relative_to_the_matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }"), "m.onnx")
    text = starter_matrix("m.onnx", "ci/matrix.yaml", ("ci/a.npz", "x=b, c.npy"))
    assert yaml.safe_load(text)["cases"][0]["inputs"] == ["a.npz", "x=../b, c.npy"]
