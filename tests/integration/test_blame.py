"""A failure is laid at the door of the model, of a release that lacks something, or of the runtime."""

import shutil

import numpy as np
import pytest

from onnx_matrix import Options, collect, explain, qualify, run
from onnx_matrix.diagnosis import axes
from onnx_matrix.matrix import Catalogue
from support import CASES, command, text_model, write_case

CELL = "ort@1.20.1"
X = np.arange(8, dtype=np.float32).reshape(2, 4)
FIVE_ROWS = np.ones((5, 4), np.float32)
ONE_NAME = """g (float[n,4] a, float[n,4] b) => (float[?,4] y) {
    p = Abs(a)  top = ReduceMax(p)  q = Mul(b, top)  r = Sin(q)  y = Neg(r) }"""
# Only an optimizer believes that `p` has one row.
STALE_SHAPE = """g (float[n,4] x) => (float[?,?] y) <float[1,4] p> {
    p = Abs(x)  s = Shape(p)  q = Neg(x)  y = Reshape(q, s) }"""
IN_A_BRANCH = """g (float[2,4] x, bool c) => (float[2,4] y) { y = If(c) <
    then_branch = t () => (float[2,4] a) <int64[2,4] p> { p = Abs(x)  a = Neg(p) },
    else_branch = e () => (float[2,4] b) { b = Neg(x) }> }"""
# Each graph, its inputs, and words of the cause.
CONTRADICTIONS = {
    "name": (ONE_NAME, [X, FIVE_ROWS], "the dimension 'n' is 2 in 'a' and 5 in 'b'"),
    "shape": (STALE_SHAPE, [X], "'p' is declared float32[1, 4] and is float32[2, 4]"),
    "type": ("g (float[2,4] x) => (int64[2,4] y) { y = Abs(x) }", [X], "'y' is declared int64[2, 4]"),
    "branch": (IN_A_BRANCH, [X, np.array(True)], "'p' is declared int64[2, 4]"),
    "index": (
        "g (float[2,4] x, int32[2,1] i) => (float[2,1] y) { y = GatherElements<axis=-1>(x, i) }",
        [X, np.int32([[-4], [4]])],
        "the index 4, and that axis of 'x' has the size 4",
    ),
    "indices": (
        "g (float[2,4] x, int64[1,2] i) => (float[1] y) { y = GatherND(x, i) }",
        [X, np.int64([[2, 3]])],
        "the index 2, and that axis of 'x' has the size 2",
    ),
    "reshape": (
        "g (float[2,4] x, int64[1] s) => (float[?] y) { y = Reshape(x, s) }",
        [X, np.int64([5])],
        "it has no result",
    ),
    "operands": (
        "g (float[2,4] x, double[2,4] z) => (float[2,4] y) { y = Add(x, z) }",
        [X, X.astype(np.float64)],
        "it has no result",
    ),
}


@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_a_contradiction_is_inconclusive_also_without_the_model(tmp_path, name):
    graph, inputs, cause = CONTRADICTIONS[name]
    case = write_case(tmp_path / name, text_model(graph), inputs, [X])
    done = run(case, CELL, Options(results=tmp_path / "results"))
    shutil.rmtree(case)
    for each in (done, collect(done.folder)):
        (result,) = each.results
        assert (result.status, result.verdict.reason) == ("inconclusive", "contradictory-model")
        assert cause in result.verdict.detail


def test_a_cell_that_runs_such_a_model_is_judged_and_losing_it_is_no_go(tmp_path):
    case = write_case(tmp_path / "case", text_model(STALE_SHAPE), [X], [-X])
    options = Options(results=tmp_path / "results")
    done = run(case, [f"{CELL}/opt=disable", CELL], options)
    assert {str(each.cell): each.status for each in done.results} == {
        f"{CELL}/opt=disable": "pass",
        CELL: "inconclusive",
    }
    (candidate,) = qualify(case, f"{CELL}/opt=disable", f"{CELL}/opt=all", options).candidates
    assert candidate.decision == "no-go"


def test_an_unrelated_blemish_excuses_no_fault(tmp_path):
    graph = """g (double[n,4] x, double[n,4] z) => (double[2,4] y, double[7,4] w) <double low = {1}> {
        r = Relu(x)  y = Clip(r, low)  w = Neg(z) }"""
    inputs = [X.astype(np.float64), FIVE_ROWS.astype(np.float64)]
    case = write_case(tmp_path / "case", text_model(graph), inputs)
    assert [each.status for each in run(case, CELL, Options(results=tmp_path / "r")).results] == ["error"]


def test_a_form_that_a_release_lacks_is_unsupported_at_load_and_at_run(tmp_path):
    lstm = """g (float[1,2,4] x, float[1,4,4] w, float[1,4,1] r) => (float[?,?,?,?] y) {
        y = LSTM<hidden_size=1, layout=1>(x, w, r) }"""
    resize = """g (float[1,2,4] x, float[3] s) => (float[?,?,?] y) { y = Resize<mode="cubic">(x, , s) }"""
    weights = [np.ones((1, 4, 4), np.float32), np.ones((1, 4, 1), np.float32)]
    cases = [
        write_case(tmp_path / "lstm", text_model(lstm), [X[None], *weights], [X]),
        write_case(tmp_path / "resize", text_model(resize), [X[None], np.float32([2, 2, 2])], [X]),
    ]
    done = run(cases, [CELL, f"{CELL}/opt=disable"], Options(results=tmp_path / "results"))
    assert [each.status for each in done.results] == ["unsupported"] * 4


def explained(case, tmp_path, cell=CELL, good=None, **options):
    return explain(case, cell, Options(results=tmp_path / "results", **options), good=good, steps=["reduce"])


def test_a_contradiction_gets_no_bug_report(tmp_path):
    found = explained(write_case(tmp_path / "case", text_model(ONE_NAME), [X, FIVE_ROWS]), tmp_path)
    assert (found.exit_code, found.bundle) == (3, "")


def test_an_error_is_reduced_where_no_cell_runs_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(Catalogue, "history", lambda self, cell: [cell])  # or many releases are installed
    graph = """g (float[2,4] x) => (float[2,4] y) <float[3] b = {1, 2, 3}> {
        p = Abs(x)  q = Neg(p)  r = com.microsoft.BiasGelu(q, b)  s = Sin(r)  y = Cos(s) }"""
    case = write_case(tmp_path / "case", text_model(graph, domains=', "com.microsoft" : 1'), [X], [X])
    found = explained(case, tmp_path)
    assert ([node.op for node in found.reduction.nodes], found.reproduces) == (["BiasGelu"], True)
    assert "No cell that was tried runs the model" in found.doubts[-1]


def test_a_mismatch_is_reduced_against_the_reference_where_no_release_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(Catalogue, "history", lambda self, cell: [cell])
    monkeypatch.setattr(axes, "other_platforms", lambda *arguments: ([], []))
    graph = """g (float[1] x) => (float y) <int64[1] count = {3000000}> {
        many = Expand(x, count)  total = ReduceSum<keepdims=0>(many)  y = Neg(total) }"""
    case = write_case(tmp_path / "case", text_model(graph), [np.float32([0.1])], [np.float32(-300_000)])
    found = explained(case, tmp_path)
    assert [node.op for node in found.reduction.nodes] == ["ReduceSum"]
    assert found.good.startswith("reference@")


def test_a_wrong_value_from_an_untrue_declaration_is_not_ready_to_file(tmp_path):
    graph = "g (float[n,4] x) => (int64[2] y) <float[1,4] p> { p = Abs(x)  y = Shape(p) }"
    case = write_case(tmp_path / "case", text_model(graph), [X], [np.int64([2, 4])])
    done = command("explain", case, "--on", CELL, "--steps", "reduce", cwd=tmp_path)
    words = " ".join(done.stdout.split())
    assert "issue.md is a draft" in words and "'p' is declared float32[1, 4]" in words


def test_a_chosen_golden_that_is_wrong_is_doubted(tmp_path):
    model = shutil.copy(CASES / "pad-avgpool/model.onnx", tmp_path)
    assert "yours may be the one at fault" in explained(model, tmp_path, "ort@1.21.0", good=CELL).doubts[0]
    assert explained(model, tmp_path, CELL, good="ort@1.21.0").doubts == ()
