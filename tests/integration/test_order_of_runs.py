"""Faults that show only in a session's later runs, or once the caller's array is gone."""

import numpy as np
import onnx

from support import CASES, ask, statuses, text_model, write_case

LAYERNORM = CASES / "second-run-layernorm"
SKIP_NORM = """g (float16[1,1,16] x, float16[1,1,16] skip, float16[16] gain) => (float16[1,1,16] y) {
    normal = com.microsoft.SkipLayerNormalization(x, skip, gain)
    y = Neg(normal) }"""


def run(case, *versions, cwd, words=()):
    cells = [word for version in versions for word in ("--on", f"ort@{version}")]
    return ask("run", case, *cells, *words, cwd=cwd)[1]["results"]


def reduced(case, bad, good, cwd):
    """Return the operators and the number of runs of a reduced case that replays, as does its repro.py."""
    answer = ask("explain", case, "--on", f"ort@{bad}", "--good", good, "--steps", "reduce", cwd=cwd)[1]
    assert answer["reproduces"], answer["notes"]
    bundle = cwd / answer["bundle"]
    assert [result["status"] for result in run(bundle, bad, good, cwd=cwd)] == ["mismatch", "pass"]
    return answer["reduced"]["ops"], len(list(bundle.glob("test_data_set_*")))


def test_a_second_run_on_the_same_inputs(tmp_path):
    bad, good = run(LAYERNORM, "1.18.1", "1.19.0", cwd=tmp_path)
    assert (bad["status"], good["status"]) == ("mismatch", "pass")
    assert "first run was right" in bad["detail"]
    collected = ask("collect", cwd=tmp_path)[1]
    assert list(statuses(collected).values()) == ["mismatch", "pass"]
    assert reduced(LAYERNORM, "1.18.1", "1.19.0", tmp_path) == (["LayerNormalization"] * 2, 2)


def test_a_second_run_on_other_inputs(tmp_path):
    onnx.save(text_model(SKIP_NORM, domains=', "com.microsoft" : 1'), tmp_path / "step.onnx")
    for words in ((), ("--golden", "ort@1.20.0")):
        bad, good = run("step.onnx", "1.20.0", "1.20.1", cwd=tmp_path, words=words)
        assert (bad["status"], good["status"]) == ("mismatch", "pass")
    assert reduced("step.onnx", "1.20.0", "1.20.1", tmp_path) == (["SkipLayerNormalization"], 2)


def test_an_output_that_lies_in_the_callers_array(tmp_path):
    # So large that the system takes its memory back when it is freed.
    x = np.arange(100_000, dtype=np.float32)
    model = text_model("g (float[100000] x) => (float[100000] x, float[100000] y) { y = Abs(x) }")
    case = write_case(tmp_path / "echo", model, [x])
    bad, good = run(case, "1.20.1", "1.32.0", cwd=tmp_path)
    assert (bad["status"], good["status"]) == ("mismatch", "pass")
    assert "x is also an input" in bad["detail"]
    assert reduced(case, "1.20.1", "1.32.0", tmp_path) == ([], 1)
