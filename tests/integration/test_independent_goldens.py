"""Goldens where the reference lacks an operator, or where float32 misleads the witnesses."""

import json

import numpy as np
import pytest

import onnx_matrix
from onnx_matrix import Options
from support import ask, text_model, write_case
from support.verdicts import f32

pytestmark = pytest.mark.usefixtures("own_folder")

NEWEST, OLDER = "ort@1.32.0", "ort@1.20.1"
DOMAINS = ', "com.microsoft" : 1, "ai.onnx.ml" : 2, "own" : 1'
# The reference lacks it. It keeps the upper triangle, so it passes a single row on as it is.
GAP = "com.microsoft.Trilu"
ROW = "g (float[1,3] x) => (float[1,3] y)"
FUNCTION = f"""<domain: "own", opset_import: ["" : 17, "com.microsoft" : 1]>
    F (a) => (b) {{ t = {GAP}(a) p = Sigmoid(t) b = Log(p) }}"""
# ONNX Runtime's Sigmoid(-18) is 0, whose logarithm is infinite.
AROUND_A_GAP = {
    "before": f"{ROW} {{ p = Sigmoid(x) l = Log(p) y = {GAP}(l) }}",
    "after": f"{ROW} {{ t = {GAP}(x) p = Sigmoid(t) y = Log(p) }}",
    "in-a-function": f"{ROW} {{ y = own.F(x) }} {FUNCTION}",
}
MILD = f32([-2, 0, 1])


def case(name, graph, x):
    return write_case(name, text_model(graph, domains=DOMAINS), [x])


def verdicts(cases, on=OLDER, **options):
    return [result.verdict for result in onnx_matrix.run(cases, on, Options(**options)).results]


@pytest.mark.parametrize("place", AROUND_A_GAP)
def test_a_fault_beside_a_lacking_operator_is_caught(place):
    graph = AROUND_A_GAP[place]
    extreme, mild = verdicts([case("extreme", graph, f32([-18, 0, 1])), case("mild", graph, MILD)], NEWEST)
    assert (extreme.status, extreme.reason) == ("mismatch", "non-finite")
    assert (mild.status, mild.reason, mild.unwitnessed.operators) == ("pass", "runtime-alone", (GAP,))


def test_what_shares_a_branch_with_a_lacking_operator_is_named():
    branch = f"b () => (float[1,3] r) {{ t = {GAP}(n) r = Tanh(t) }}"
    graph = (
        f"{ROW} <bool c = {{1}}> {{ n = Neg(x) y = If(c) <then_branch = {branch}, else_branch = {branch}> }}"
    )
    (verdict,) = verdicts(case("branch", graph, MILD))
    assert (verdict.status, verdict.unwitnessed.wrapped) == ("pass", ("If", "Tanh"))


def test_an_operator_that_the_reference_refuses_only_when_it_runs_is_found():
    graph = """g (float[2,2] x) => (float[2,2] y) {
        s = ReduceMax<axes=[0], keepdims=0>(x) mean = Neg(s) variance = Abs(s)
        n = Neg(x) t, m, v, sm, sv = BatchNormalization(n, s, s, mean, variance) y = Relu(t) }"""
    (verdict,) = verdicts(write_case("training", text_model(graph, 9), [f32([1, 2], [3, 5])]), NEWEST)
    assert (verdict.status, verdict.unwitnessed.operators) == ("pass", ("BatchNormalization",))


def test_every_report_and_every_later_judging_has_the_mark(tmp_path):
    case("whole", f"{ROW} {{ y = {GAP}(x) }}", MILD)
    case("checked", f"{ROW} {{ y = Neg(x) }}", MILD)
    files = {"--markdown": "report.md", "--junit": "report.xml", "--html": "report.html"}
    flags = [word for pair in files.items() for word in pair]
    command = ["run", "whole", "checked", "--on", OLDER]
    answers = [ask(*command, "--results", "out", *flags, cwd=tmp_path), ask("collect", "out", cwd=tmp_path)]
    assert ask("golden", "whole", "checked", "--into", "kept", cwd=tmp_path)[0] == 0
    answers.append(ask(*command, "--golden", "kept", cwd=tmp_path))
    for code, answer in answers:
        reasons = {result["case"]: result["reason"] for result in answer["results"]}
        assert (code, reasons) == (0, {"whole": "runtime-alone", "checked": ""}), json.dumps(answer)
    for name in files.values():
        assert "Rests on ONNX Runtime alone" in (tmp_path / name).read_text()


def test_float64_settles_an_overflowing_mean_and_a_long_sum():
    mean = case("mean", "g (float[2] x) => (float[1] y) { y = ReduceMean(x) }", f32(3e38, 3e38))
    graph = (
        "g (float[1] x) => (float[1] y) <int64[1] n = {4194304}> { all = Expand(x, n) y = ReduceSum(all) }"
    )
    done = onnx_matrix.run([mean, case("sum", graph, f32(0.1))], NEWEST)
    assert [result.status for result in done.results] == ["mismatch", "mismatch"]
    assert all("float64" in evidence.golden.description for evidence in done.evidence.values())


def test_an_overflow_that_both_witnesses_share_is_no_golden():
    graph = "g (float[1,1,2] x) => (float[1,1,1] y) { y = AveragePool<kernel_shape=[2]>(x) }"
    (verdict,) = verdicts(case("pool", graph, np.full((1, 1, 2), 3e38, np.float32)))
    assert (verdict.status, verdict.reason) == ("mismatch", "non-finite")


def test_what_float32_allows_is_no_mismatch():
    norm = case("norm", "g (float[2] x) => (float[1] y) { y = ReduceL2(x) }", f32(1e30, 1e30))
    square = case(
        "square", "g (float[2] x) => (float[1] y) { s = Mul(x, x) y = ReduceMean(s) }", f32(1e30, 1)
    )
    graph = """g (float[1] x) => (float[1] y) <int64[1] n = {1000}> {
        all = Expand(x, n) s = ReduceSum(all) y = Floor(s) }"""
    for number in range(8):
        jump = write_case("jump", text_model(graph), [f32((number + 1) / 1000)], data_set=number)
    got = [(verdict.status, verdict.reason) for verdict in verdicts([norm, square, jump], NEWEST)]
    assert got == [("inconclusive", "golden-disputed"), ("pass", ""), ("inconclusive", "golden-disputed")]
