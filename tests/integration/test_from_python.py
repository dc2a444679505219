"""Models and arrays in memory, `assert_matches`, and reports from the API."""

import shlex

import numpy as np
import pytest

import onnx_matrix
from onnx_matrix import MatrixError, Options
from support import ask, statuses, text_model

pytestmark = pytest.mark.usefixtures("own_folder")

CELL = "ort@1.20.1"
SAMPLES = [{"x": np.float32([1, 2])}, {"x": np.float32([3, -4])}]


def model_of(operator):
    return text_model(f"net (float[2] x) => (float[2] y) {{ y = {operator}(x) }}")


def test_a_match_returns_the_run_with_its_outputs_and_writes_reports(tmp_path):
    options = Options(html="a.html", junit="a.xml", markdown="a.md")
    (result,) = onnx_matrix.assert_matches(model_of("Neg"), SAMPLES, CELL, options).results
    assert [outputs["y"].tolist() for outputs in result.outputs] == [[-1, -2], [-3, 4]]
    (collected,) = onnx_matrix.collect(options=Options(markdown="b.md")).results
    assert collected.outputs[1]["y"].tolist() == [-3, 4]
    for name in ("a.html", "a.xml", "a.md", "b.md"):
        assert "All as expected" in (tmp_path / name).read_text()


def test_a_mismatch_raises_the_report_whose_command_repeats_it(tmp_path):
    with pytest.raises(AssertionError, match=rf"^net on {CELL}: mismatch. In sample_1: y") as raised:
        onnx_matrix.assert_matches(model_of("Relu"), SAMPLES, CELL, Options(golden=model_of("Abs")))
    _, _, *words = shlex.split(str(raised.value).rpartition("Next: ")[2])
    code, answer = ask("run", *words, cwd=tmp_path)
    assert (code, statuses(answer)) == (1, {("net", CELL): "mismatch"})


def test_a_run_that_compares_nothing_does_not_pass():
    with pytest.raises(AssertionError, match="Not compared by value: y"):
        onnx_matrix.assert_matches(model_of("Neg"), SAMPLES[0], CELL, Options(ignore="*"))
    with pytest.raises(AssertionError, match="Nothing was compared"):
        onnx_matrix.assert_matches(model_of("Neg"), SAMPLES[0], CELL, Options(golden=CELL))


def test_qualify_and_bisect_take_a_model_in_memory(tmp_path):
    options = Options(inputs=SAMPLES, markdown="report.md")
    assert onnx_matrix.qualify(model_of("Neg"), "ort@1.18.1", CELL, options).exit_code == 0
    assert "qualifies" in (tmp_path / "report.md").read_text()
    assert onnx_matrix.bisect(model_of("Neg"), ["ort@1.18.1", CELL], options).exit_code == 0
    assert "qualifies" not in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(("model", "inputs"), [(b"bytes", None), ([], None), (model_of("Neg"), [])])
def test_bad_arguments_are_usage_errors(model, inputs):
    with pytest.raises(MatrixError):
        onnx_matrix.assert_matches(model, inputs, CELL)
