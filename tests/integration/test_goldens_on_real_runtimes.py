"""Models without expected outputs, judged by every kind of golden."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnx_matrix
from onnx_matrix import Options
from onnx_matrix.errors import InputError
from onnx_matrix.evidence import perturbation, witnesses
from onnx_matrix.judging.error_patterns import ONE_STEP
from support import CASES, ask, read_case, statuses, text_model, write_case
from support.reference_faults import FAULTS
from support.verdicts import f32, normal

pytestmark = pytest.mark.usefixtures("own_folder")

NEWEST, OLDER = "ort@1.32.0", "ort@1.20.1"
X = normal(8, 16)


def run(cases, on=NEWEST, **options):
    return onnx_matrix.run(cases, on, Options(**options))


def golden_of(done):
    (evidence,) = done.evidence.values()
    return evidence.golden


def verdict_of(done):
    (result,) = done.results
    return result.verdict


def withheld(name):
    return shutil.copytree(CASES / name, name, ignore=shutil.ignore_patterns("output_*"))


def dense(path, dtype="float", bias=1, tail="y = Identity(t)", factor=1):
    """A small layer, saved with its weights in `dtype`."""
    model = text_model(
        f"g ({dtype}[n,16] x) => ({dtype}[n,16] y) <float step = {{0.015625}}, int8 zero = {{0}}>"
        f"{{ p = MatMul(x, w) t = Add(p, b) {tail} }}"
    )
    weights = {"w": normal(16, 16, seed=1) / 8 * factor, "b": normal(16, seed=2) / 8 * bias}
    kind = np.float16 if dtype == "float16" else np.float32
    model.graph.initializer.extend(numpy_helper.from_array(v.astype(kind), n) for n, v in weights.items())
    onnx.save(model, path)
    return path


def test_the_references_faults_are_worked_round_and_ort_agrees():
    folders = [write_case(name, model, [x]) for name, (model, x, _) in FAULTS.items()]
    done = run([*folders, withheld("ref-logsoftmax-opset11")])
    assert {(r.case, r.status) for r in done.results} == {(name, "pass") for name in done.evidence}
    assert {evidence.golden.origin for evidence in done.evidence.values()} == {"checked"}


def test_each_workaround_is_for_a_real_fault():
    folders = [write_case(name, model, [x], [want]) for name, (model, x, want) in FAULTS.items()]
    done = run(folders, ["reference@1.24.0", "reference@1.24.0/fixes=off"])
    assert [result.status == "pass" for result in done.results] == [True, False] * len(FAULTS)


def test_a_contrib_operator_has_ort_alone_which_is_then_no_result():
    model = text_model(
        "g (float[8,16] x) => (float[8,16] y) { y = com.microsoft.Trilu(x) }",
        domains=', "com.microsoft" : 1',
    )
    done = run(write_case("contrib", model, [X]), [OLDER, "ort@latest/opt=disable"])
    assert (
        golden_of(done).origin == "single" and "onnx.reference cannot run it" in golden_of(done).description
    )
    assert [(str(result.cell), result.status) for result in done.results] == [(OLDER, "pass")]
    assert len(done.golden_cells) == 1


def test_an_older_reference_settles_against_the_newer(monkeypatch):
    monkeypatch.setattr(witnesses, "REFERENCE", "reference@1.24.0")
    done = run(withheld("avgpool-ceil-include-pad"), [OLDER, NEWEST])
    assert [result.status for result in done.results] == ["mismatch", "pass"]
    assert golden_of(done).origin == "settled" and "against reference@1.24.0" in golden_of(done).description


def test_the_newest_ort_can_be_the_wrong_one():
    """On a CPU that saturates there is a dispute to settle. On any CPU the exact product must win."""
    exact = read_case(CASES / "u8s8-matmul-saturation").data_sets[0].expected
    done = run(withheld("u8s8-matmul-saturation"))
    right = done.results[0].outcome.outputs == (exact,)
    assert (golden_of(done).witness.outputs, golden_of(done).rival) == ((exact,), None)
    assert verdict_of(done).status == ("pass" if right else "mismatch")


def test_inputs_that_the_golden_cannot_run_are_no_runtimes_fault(tmp_path):
    model = text_model("g (int64[1] x) => (float[1] y) <float[2] t = {1, 2}> { y = Gather(t, x) }")
    bad = write_case("bad", model, [np.array([9])])
    good = write_case("good", model, [np.array([1])])
    code, answer = ask("run", bad, "--on", OLDER, cwd=tmp_path)
    assert code == 2 and "cannot run the model on these inputs" in answer["error"]["message"]
    done = run([bad, good], OLDER)
    assert ([r.verdict.reason for r in done.results], done.exit_code) == (["bad-inputs", ""], 3)


def test_a_cell_as_the_golden_is_believed_and_not_counted():
    case = withheld("pad-avgpool")
    done = run(case, [OLDER, NEWEST], golden=OLDER)
    assert [(str(result.cell), result.status) for result in done.results] == [(NEWEST, "mismatch")]
    assert run(case, f"{OLDER}/opt=all", golden=OLDER).exit_code == 3


def test_offline_runs_the_optimised_graph():
    done = run(
        withheld("pad-avgpool"), [f"{OLDER}/opt=offline", f"{OLDER}/opt=disable", f"{NEWEST}/opt=offline"]
    )
    assert [result.status for result in done.results] == ["mismatch", "pass", "pass"]


def test_an_optimised_copy_is_one_step_from_its_original():
    fused = text_model(
        """g (float[1,2,6,6] x) => (float[1,2,5,5] y) <float s = {0.25}, uint8 z = {7}> {
        q = QuantizeLinear(x, s, z)
        p = com.microsoft.QLinearAveragePool<kernel_shape=[2,2]>(q, s, z, s, z)
        y = DequantizeLinear(p, s, z) }""",
        10,
        domains=', "com.microsoft" : 1',
    )
    onnx.save(fused, "fused.onnx")
    original = CASES / "qdq-avgpool-one-step"
    result = verdict_of(run("fused.onnx", golden=original, inputs=[original / "test_data_set_0/input_0.pb"]))
    assert result.status == "mismatch" and f"{ONE_STEP} (0.25)" in result.detail


def test_a_float16_copy_against_its_original():
    copies = [dense("half.onnx", "float16"), dense("unbiased.onnx", "float16", bias=0)]
    sound, broken = run(copies, golden=dense("original.onnx"), dim={"n": 8}).results
    assert (sound.status, broken.status) == ("pass", "mismatch")
    assert "as when a bias is lost" in broken.verdict.detail
    assert verdict_of(run("original.onnx", golden="half.onnx")).status == "pass"


def test_a_float16_copys_overflow_is_not_hidden_by_its_type():
    for name, dtype in (("original.onnx", "float"), ("half.onnx", "float16")):
        onnx.save(text_model(f"g ({dtype}[2] x) => ({dtype}[2] y) {{ y = Mul(x, x) }}"), name)
    np.save("x.npy", np.float16([3, 300]))
    result = verdict_of(run("half.onnx", golden="original.onnx", inputs=["x.npy"]))
    assert result.status == "mismatch" and "got inf, golden 90000" in result.detail


def test_a_quantised_copy_passes_on_the_users_terms():
    copy = dense(
        "quantised.onnx", tail="q = QuantizeLinear(t, step, zero) y = DequantizeLinear(q, step, zero)"
    )
    np.save("x.npy", X)
    settings = {"golden": dense("original.onnx"), "inputs": ["x.npy"]}
    assert verdict_of(run(copy, **settings)).status in ("mismatch", "inconclusive")
    assert verdict_of(run(copy, cosine=0.999, **settings)).status == "pass"
    assert verdict_of(run(copy, cosine=0.999999, **settings)).reason == "cosine"


def test_a_quantised_golden_makes_one_step_recognisable():
    ports = "g (float[4] x) => (float[4] y) <float s = {1}, int8 z = {0}>"
    onnx.save(
        text_model(f"{ports} {{ q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }}"), "q.onnx"
    )
    np.save("x.npy", f32(0.2, 1.7, 3.1, 4.8))
    onnx.save(text_model(f"{ports} {{ y = Floor(x) }}"), "floor.onnx")
    assert ONE_STEP in verdict_of(run("floor.onnx", golden="q.onnx", inputs=["x.npy"])).detail


@pytest.mark.parametrize(
    ("graph", "complaint"),
    [
        ("g (float[8,16] a) => (float[8,16] y) { y = Relu(a) }", "takes a"),
        ("g (float[8,16] x) => (float[8,16] z) { z = Relu(x) }", "gives z"),
        ("g (int64[8,16] x) => (float[8,16] y) { y = Cast<to=1>(x) }", "is int64"),
    ],
)
def test_a_golden_model_must_fit(graph, complaint):
    onnx.save(text_model(graph), "other.onnx")
    with pytest.raises(InputError, match=complaint):
        run(dense("model.onnx"), golden="other.onnx")


def test_a_recorded_golden_serves_until_the_model_or_the_inputs_change(tmp_path):
    dense("model.onnx")
    assert ask("golden", "model.onnx", "--into", "kept", "--on", OLDER, cwd=tmp_path)[0] == 0
    ran = json.loads((tmp_path / "kept/model/golden.json").read_text())["record"]["golden"]["witness"]["ran"]
    assert ran["version"] == "1.20.1" and ran["cpu"]
    words = ("run", "model.onnx", "--golden", "kept", "--on", NEWEST)
    code, answer = ask(*words, cwd=tmp_path)
    assert (code, statuses(answer)) == (0, {("model", NEWEST): "pass"})
    code, answer = ask(*words, "--seed", 5, cwd=tmp_path)
    assert code == 2 and "The inputs are not those" in answer["error"]["message"]
    dense("model.onnx", bias=0)
    code, answer = ask(*words, cwd=tmp_path)
    assert code == 2 and "The model has changed" in answer["error"]["message"]


def test_noise_is_told_from_a_fault_and_measured_once(monkeypatch):
    """Adding 1,000 and taking it away again leaves only the first few digits."""
    shaky = (
        "k = Constant<value = float[16] {" + ", ".join(["1000.3"] * 16) + "}>() u = Add(t, k) y = Sub(u, k)"
    )
    copies = [
        dense("shaky.onnx", tail=shaky, factor=0.1),
        dense("broken.onnx", tail=shaky, bias=0, factor=0.1),
    ]
    settings = {"golden": dense("original.onnx", factor=0.1), "dim": {"n": 512}}
    noisy, broken = run(copies, **settings).results
    assert (noisy.verdict.reason, broken.status) == ("within-noise", "mismatch")
    assert 0 < broken.verdict.noise < broken.verdict.differences[0].error / 100
    monkeypatch.delattr(perturbation, "perturb")
    assert [result.verdict for result in run(copies, **settings).results] == [noisy.verdict, broken.verdict]
    assert verdict_of(run(copies[0], atol=noisy.verdict.differences[0].atol, **settings)).status == "pass"
