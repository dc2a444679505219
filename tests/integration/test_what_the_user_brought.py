import numpy as np
import onnx
import pytest

from support import ask, command, statuses, text_model, write_case
from support.sparse_weights import sparse_model

CELL = "ort@1.20.1"
NEG = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
X = np.float32([1, 2])


def test_sparse_weights_decide_the_verdict_and_have_two_witnesses(tmp_path):
    for name, weight in (("sound", 1), ("other", 50)):
        onnx.save(sparse_model(weight), tmp_path / f"{name}.onnx")
    _, answer = ask("run", ".", "--golden", "sound.onnx", "--on", CELL, cwd=tmp_path)
    assert statuses(answer) == {("sound", CELL): "pass", ("other", CELL): "mismatch"}
    assert {case["golden"]["origin"] for case in answer["cases"]} == {"checked"}


def test_numpys_outputs_are_used_and_a_second_model_is_named(tmp_path):
    folder = write_case(tmp_path / "net", NEG, [X])
    np.save(folder / "test_data_set_0/output_0.npy", X)
    onnx.save(NEG, folder / "model_pooled.onnx")
    code, answer = ask("run", "net", "--on", CELL, cwd=tmp_path)
    assert (code, statuses(answer)) == (1, {("net", CELL): "mismatch"})
    assert "model_pooled.onnx" in answer["cases"][0]["notes"][0]


@pytest.mark.parametrize(
    ("words", "key"),
    [
        (("bisect", "--on", "ort@1.20.0..1.20.1"), "case_notes"),
        (("explain", "--on", CELL), "case_notes"),
        (("qualify", "--from", "ort@1.18.1", "--to", CELL), "notes_by_case"),
    ],
)
def test_every_answer_names_the_model_that_was_not_run(tmp_path, words, key):
    onnx.save(NEG, write_case(tmp_path / "net", NEG, [X], [-X]) / "model_pooled.onnx")
    code, answer = ask(*words, "net", cwd=tmp_path)
    assert code == 0 and "model_pooled.onnx" in str(answer[key])
    assert "model_pooled.onnx" in command(*words, "net", cwd=tmp_path).stdout


def test_a_recorded_golden_names_the_model_that_was_not_run(tmp_path):
    onnx.save(NEG, write_case(tmp_path / "net", NEG, [X], [-X]) / "model_pooled.onnx")
    assert "model_pooled.onnx" in ask("golden", "net", cwd=tmp_path)[1]["goldens"][0]["warnings"][0]
