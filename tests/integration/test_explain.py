"""`explain` on real faults."""

import math
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support import CASES, ask, command, statuses, text_model, write_case
from support.bundles import run_script
from support.planted import side_branch, side_branch_inputs

OFFLINE_STEPS = ("--steps", "optimizer,reduce")


def test_from_a_buried_fault_to_a_bug_report(tmp_path):
    code, answer = ask("explain", CASES / "buried-pad-avgpool", "--on", "ort@1.20.1", cwd=tmp_path)
    assert (code, answer["optimizers"], answer["reduced"]["ops"]) == (
        1,
        ["Pad_Fusion"],
        ["Pad", "AveragePool"],
    )
    window = answer["windows"][0]
    assert (window["last_good"], window["first_bad"], window["first_fixed"]) == ("1.18.1", "1.19.0", "1.21.0")
    assert [node["name"] for node in answer["reduced"]["nodes"]] == ["Pad_99", "AveragePool_100"]
    assert answer["reduced"]["hidden_by_exposing"] and answer["reproduces"]
    assert "disabled_optimizers=['Pad_Fusion']" in answer["workarounds"][0]["code"]

    bundle = tmp_path / answer["bundle"]
    onnx.checker.check_model(bundle / "model.onnx", full_check=True)
    assert "onnxruntime==1.20.1" in (bundle / "requirements.txt").read_text()
    assert "### ONNX Runtime Version or Commit ID\n\n1.20.1" in (bundle / "issue.md").read_text()
    bad, good = run_script(bundle, "1.20.1"), run_script(bundle, "1.21.0")
    assert (bad.returncode, bad.stdout.split()[-1], good.returncode) == (1, "FAIL", 0)
    replay = ask("run", bundle, "--on", "ort@1.20.1", "--on", "ort@1.21.0", cwd=tmp_path)[1]
    assert list(statuses(replay).values()) == ["mismatch", "pass"]


@pytest.mark.parametrize(
    ("case", "status", "optimizers", "nodes"),
    [
        ("relu-clip-double", "error", ["FuseReluClip"], 2),
        ("layernorm-keepdims0", "mismatch", ["LayerNormFusionL2", "SimplifiedLayerNormFusion"], 9),
    ],
)
def test_errors_and_faults_that_take_two_optimizers(tmp_path, case, status, optimizers, nodes):
    _, answer = ask("explain", CASES / case, "--on", "ort@1.32.0", *OFFLINE_STEPS, cwd=tmp_path)
    assert (answer["status"], answer["optimizers"], answer["reproduces"]) == (status, optimizers, True)
    assert len(answer["reduced"]["ops"]) <= nodes


def test_a_crash_is_reduced_and_its_optimizer_named(tmp_path):
    _, answer = ask(
        "explain", CASES / "transpose-cast-matmul", "--on", "ort@1.32.0", *OFFLINE_STEPS, cwd=tmp_path
    )
    assert (answer["status"], answer["reproduces"]) == ("crash", True)
    assert answer["optimizers"] in (["MatmulTransposeFusion"], ["NchwcTransformer"])


def test_one_quantisation_step_fits_one_screen(tmp_path):
    done = command(
        "explain", CASES / "qdq-avgpool-one-step", "--on", "ort@1.32.0", *OFFLINE_STEPS, cwd=tmp_path
    )
    said = " ".join(done.stdout.split())
    assert "one quantisation step" in said
    assert "QDQSelectorActionTransformer" in said
    assert "Exposing the intermediate tensors as outputs hides the fault" in said
    assert len(done.stdout.splitlines()) <= 30


def test_a_side_branch_of_a_thousand_nodes_takes_few_probes(tmp_path):
    model = side_branch(1000)
    # Zeros hide the fault, so only the second data set shows it.
    write_case(tmp_path / "big", model, [np.zeros((3, 2, 6, 6), np.float32), np.array(True)])
    write_case(tmp_path / "big", model, side_branch_inputs(), data_set=1)
    onnx.save(
        model, tmp_path / "big/model.onnx", save_as_external_data=True, location="weights", size_threshold=200
    )
    words = ("--on", "ort@1.20.1", "--good", "ort@1.21.0", "--steps", "reduce")
    _, answer = ask("explain", "big", *words, cwd=tmp_path)
    assert answer["reduced"]["ops"] == ["Pad", "AveragePool"]
    assert answer["reduced"]["probes"] <= math.log2(1000) + 6
    assert [model.graph.node[node["position"]].op_type for node in answer["reduced"]["nodes"]] == [
        "Pad",
        "AveragePool",
    ]
    assert answer["reproduces"]
    assert not (tmp_path / answer["bundle"] / "weights").exists()


def test_a_float16_copy_is_compared_with_its_original_and_the_changed_node_found(tmp_path):
    graph = """g (float[2, 3] x) => (float[2, 3] y)
    <float[3] w = {1.5, 2.5, 3.5}, float[3] bias = {0.5, 0.25, 2}> {
        a = Mul(x, w)
        b = Sin(a)
        c = Add(b, bias)
        d = Tanh(c)
        y = Mul(d, w)
    }"""
    model = text_model(graph)
    onnx.save(model, tmp_path / "original.onnx")
    for tensor, values in zip(model.graph.initializer, ([1.5, 2.5, 3.5], [0, 0, 0]), strict=True):
        tensor.CopyFrom(numpy_helper.from_array(np.array(values, np.float16), tensor.name))
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, tmp_path / "copy.onnx")
    code, answer = ask(
        "explain", "copy.onnx", "--golden", "original.onnx", "--on", "ort@1.32.0", cwd=tmp_path
    )
    assert (code, answer["reduced"]["ops"], answer["reproduces"]) == (1, ["Add"], True)
    assert (tmp_path / answer["bundle"] / "golden.onnx").exists()


def test_nodes_whose_error_the_user_accepts_are_not_blamed(tmp_path):
    graph = """g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] faint, float[1, 1, 4, 4] y)
    <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}, float little = {0.0001}> {
        a = Pad(x, pads)
        b = AveragePool <kernel_shape = [3, 3], pads = [0, 0, 0, 0]> (a)
        faint = Mul(b, little)
        c = Cos(x)
        d = Pad(c, pads)
        y = AveragePool <kernel_shape = [3, 3], pads = [0, 0, 0, 0]> (d)
    }"""
    onnx.save(text_model(graph), tmp_path / "two.onnx")
    words = ("--on", "ort@1.20.1", "--good", "1.21.0", "--steps", "reduce", "--atol", "0.001")
    _, answer = ask("explain", "two.onnx", *words, cwd=tmp_path)
    assert [node["position"] for node in answer["reduced"]["nodes"]] == [4, 5]


@pytest.mark.slow
def test_an_arm64_fault_is_placed_and_gets_a_docker_line(tmp_path):
    (tmp_path / "matrix.yaml").write_text(
        f"cases: {CASES / 'fp16-conv-bias'}\n"
        "runtimes: [ort@1.15.0/x86_64, ort@1.15.0/arm64, ort@1.15.0/arm64/cpu=cortex-a72]\n"
    )
    words = ("--on", "ort@1.15.0/arm64", "--good", "1.14.1", "--steps", "platforms,optimizer,reduce")
    _, answer = ask("explain", "matrix.yaml", *words, cwd=tmp_path)
    assert answer["platforms"]["summary"].startswith("arm64 only.")
    tried = {sighting["place"]: sighting["answer"] for sighting in answer["platforms"]["tried"]}
    assert (tried["x86_64"], tried["arm64/cpu=cortex-a72"]) == ("good", "good")
    assert (answer["optimizers"], answer["optimisation"]["level"], answer["reproduces"]) == (
        [],
        "disable",
        True,
    )
    report = Path(tmp_path, answer["bundle"], "issue.md").read_text()
    assert "docker run --rm --platform linux/arm64 -e QEMU_CPU=neoverse-n1" in report


def test_a_cell_that_passes_has_nothing_to_explain(tmp_path):
    code, answer = ask("explain", CASES / "pad-avgpool", "--on", "ort@1.21.0", cwd=tmp_path)
    assert (code, answer["reduced"], answer["bundle"]) == (0, None, None)


def test_a_spent_budget_gives_what_there_is(tmp_path):
    code, answer = ask(
        "explain", CASES / "pad-avgpool", "--on", "ort@1.20.1", "--budget", "0.001", cwd=tmp_path
    )
    assert (code, answer["status"], answer["optimizers"], answer["workarounds"]) == (1, "mismatch", [], [])
    assert any("time budget ended" in note for note in answer["notes"])


def test_a_good_cell_that_fails_is_refused(tmp_path):
    code, answer = ask(
        "explain", CASES / "pad-avgpool", "--on", "ort@1.20.1", "--good", "1.19.2", cwd=tmp_path
    )
    assert code == 2
    assert "does not pass" in answer["error"]["message"]
