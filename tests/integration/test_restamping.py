"""Releases that refuse a model only for its `ir_version`."""

import numpy as np
import onnx

from support import ask, command, statuses, text_model, write_case

NEGATION = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
POOLING = """g (float[1,1,4,4] x) => (float[1,1,4,4] y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
    a = Abs(x)  padded = Pad(a, pads)  y = AveragePool<kernel_shape = [3,3]>(padded) }"""


def negation(folder, **versions):
    return write_case(
        folder / "case", text_model(NEGATION, **versions), [np.float32([1, 2])], [np.float32([-1, -2])]
    )


def pooling(folder):
    """Its fault is in 1.19.0 to 1.20.1, and 1.23.0 is the first release to take its stamp."""
    return write_case(folder / "case", text_model(POOLING, ir=11), [np.ones((1, 1, 4, 4), np.float32)])


def test_run_and_collect_call_the_file_unsupported_and_advise(tmp_path):
    case = negation(tmp_path, ir=11)
    ran = ask("run", case, "--on", "ort@1.20.1", "--results", "out", cwd=tmp_path)
    for code, answer in (ran, ask("collect", "out", cwd=tmp_path)):
        (result,) = answer["results"]
        assert (code, result["status"]) == (3, "unsupported")
        assert "set the model's ir_version to 8" in result["detail"]


def test_no_advice_where_more_than_the_stamp_is_refused(tmp_path):
    # The release takes IR 10, which is what opset 22 came with, but not that opset.
    _, answer = ask("run", negation(tmp_path, ir=11, opset=22), "--on", "ort@1.20.1", cwd=tmp_path)
    (result,) = answer["results"]
    assert result["status"] == "unsupported" and "ir_version" not in result["detail"]


def test_a_range_that_mostly_refuses_the_model_cannot_tell(tmp_path):
    case = negation(tmp_path, ir=11, opset=23)
    code, answer = ask("bisect", case, "--on", "ort@1.22.0..1.23.0", cwd=tmp_path)
    assert (code, answer["restamped"]) == (3, None)
    assert answer["notes"][0].startswith("Only 1 of 3 releases could be judged.")


def test_bisect_goes_on_with_a_copy_but_stores_the_files_own_results(tmp_path):
    words = ("--on", "ort@1.20.1..1.21.0", "--results", "out")
    code, answer = ask("bisect", pooling(tmp_path), *words, cwd=tmp_path)
    (window,) = answer["windows"]
    assert (code, window["last_bad"], window["first_fixed"]) == (1, "1.20.1", "1.21.0")
    assert answer["restamped"] == {
        "versions": ["1.20.1", "1.21.0"],
        "ir_version": 8,
        "original_ir_version": 11,
    }
    assert set(statuses(ask("collect", "out", cwd=tmp_path)[1]).values()) == {"unsupported"}


def test_explain_goes_on_with_a_copy_and_its_bundle_replays(tmp_path):
    words = ("--on", "ort@1.20.1", "--good", "1.21.0", "--steps", "optimizer,reduce")
    code, answer = ask("explain", pooling(tmp_path), *words, cwd=tmp_path)
    assert (code, answer["optimizers"], answer["reproduces"]) == (1, ["Pad_Fusion"], True)
    assert answer["workarounds"][0]["title"].endswith("set the model's ir_version to 8")
    assert onnx.load(tmp_path / answer["bundle"] / "model.onnx").ir_version == 8


def test_a_copy_that_passes_does_not_clear_the_file(tmp_path):
    done = command("explain", negation(tmp_path, ir=11), "--on", "ort@1.20.1", cwd=tmp_path)
    assert done.returncode == 3
    assert "The restamped copy's status is pass." in done.stdout
