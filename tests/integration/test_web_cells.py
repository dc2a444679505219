"""Real releases of ONNX Runtime Web, under Node.js and in Chromium."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest
from onnx import numpy_helper

import onnx_matrix
from onnx_matrix import storage
from onnx_matrix.hunts.screen import Screener
from onnx_matrix.matrix.syntax import parse
from support import ROOT
from support.screening import assert_each_ends_its_own_way

WASM = "ort-web@1.19.2"
WEBGPU = f"{WASM}/webgpu"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
X = np.float32([-1.5, 2])
HALVES = X.astype(np.float16)
WORDS = np.array(["\u00e9t\u00e9", 'a"\x7f\U0001f600'], object)


def write_case(folder: Path, graph: str, x, y, opset: int = 17, external: bool = False) -> Path:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {graph}')
    (folder / "test_data_set_0").mkdir(parents=True)
    if external:
        model.graph.initializer.append(numpy_helper.from_array(X, "w"))
    onnx.save(
        model, folder / "model.onnx", save_as_external_data=external, location="w.bin", size_threshold=0
    )
    onnx.save_tensor(numpy_helper.from_array(x), folder / "test_data_set_0/input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(y), folder / "test_data_set_0/output_0.pb")
    return folder


def negation(folder: Path, kind: str = "float", x=X, **settings) -> Path:
    return write_case(folder, f"({kind}[2] x) => ({kind}[2] y) {{ y = Neg(x) }}", x, -x, **settings)


def run(cases, cells, tmp_path: Path, **settings) -> dict:
    options = onnx_matrix.Options(results=tmp_path / "results", fresh=True, jobs=1, **settings)
    return {result.case: result for result in onnx_matrix.run(cases, cells, options).results}


def test_webassembly_jobs_do_not_decide_each_other(tmp_path):
    endless = """(float[2] x) => (float[2] y) <int64 n = {9000000000000}> {
        y = Loop(n, , x) <body = b (int64 i, bool c, float[2] a) => (bool d, float[2] z) {
            d = Identity(c)
            z = Neg(a) }> }"""
    to_double = "(string[1] x) => (double[1] y) { y = Cast<to = 11>(x) }"
    cases = [
        write_case(tmp_path / "a-aborts", to_double, np.array(["1e-310"], object), np.float64([1e-310])),
        write_case(tmp_path / "b-words", "(string[2] x) => (string[2] y) { y = Identity(x) }", WORDS, WORDS),
        write_case(tmp_path / "c-hangs", endless, X, X),
        negation(tmp_path / "d-halves", "float16", HALVES),
        negation(tmp_path / "e-too-new", opset=23),
        write_case(
            tmp_path / "f-weights", "(float[2] x) => (float[2] y) { y = Mul(x, w) }", X, X * X, 17, True
        ),
    ]
    results = run(cases, WASM, tmp_path, timeout=4)
    statuses = [result.status for result in results.values()]
    assert statuses == ["crash", "pass", "timeout", "pass", "unsupported", "pass"]
    assert results["b-words"].verdict.identical
    assert "Opset 23 is under development" in results["e-too-new"].outcome.detail


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ("disable=ConstantSharing+Pad_Fusion+GeluFusion", "pass"),
        ("threads=2/mem_pattern=on/config.session.disable_prepacking=1", "mismatch"),
        ("disable=PadFusion", "unavailable"),
        ("config.session.disable_everything=1", "unavailable"),
    ],
)
def test_an_option_is_heeded_or_refused(tmp_path, option, status):
    (result,) = run(ROOT / "cases/pad-avgpool", f"{WASM}/{option}", tmp_path).values()
    assert result.status == status


def test_explain_names_the_optimizer_and_runs_a_script_in_javascript(tmp_path):
    options = onnx_matrix.Options(results=tmp_path / "results")
    steps = ["optimizer", "reduce"]
    explanation = onnx_matrix.explain(ROOT / "cases/pad-avgpool", WASM, steps=steps, options=options)
    assert explanation.optimisation.optimizers == ("Pad_Fusion",)
    assert explanation.reproduces
    assert "node repro.mjs" in Path(explanation.bundle, "issue.md").read_text()


def test_a_rollout_carries_its_own_state_as_the_python_worker_does(tmp_path):
    decoder = """<ir_version: 8, opset_import: ["" : 17]>
    g (int64[1, n] input_ids, int64[1, t] attention_mask, float[1, 2, p] past_0)
        => (float[1, n, 3] logits, float[1, 2, t] present_0, int64 seen)
        <float[3, 3] table = {0, 1, 0, 0, 0, 1, 1, 0, 0}, float[1, 2, 1] rows = {1, 2}> {
        logits = Gather(table, input_ids)
        tokens = Cast<to = 1>(input_ids)
        entries = Mul(rows, tokens)
        present_0 = Concat<axis = 2>(past_0, entries)
        seen = ReduceSum<keepdims = 0>(attention_mask) }"""
    onnx.save(onnx.parser.parse_model(decoder), tmp_path / "decoder.onnx")
    (result,) = run(tmp_path / "decoder.onnx", WASM, tmp_path, rollout=5).values()
    assert (result.status, result.verdict.identical) == ("pass", True)
    assert len(result.outcome.outputs) >= 5


@needs_chromium
def test_webgpu_passes_only_what_ran_there_and_leaves_no_browser(tmp_path):
    shared = "(float[2] x) => (float[2] y) { a = Neg(x)  y = Softsign(a) }"
    cases = [
        write_case(tmp_path / "shared", shared, X, -X / (1 + abs(X))),
        negation(tmp_path / "halves", "float16", HALVES),
        negation(tmp_path / "on-cpu", "int64", np.int64([1, -2])),
        negation(tmp_path / "plain"),
    ]
    results = run(cases, WEBGPU, tmp_path)
    assert results["plain"].status == "pass"
    assert results["plain"].outcome.ran["provider"] == "JsExecutionProvider"
    assert results["shared"].outcome.ran["operators_on_cpu"] == "Softsign"
    assert "runs_without_webgpu" not in results["shared"].outcome.ran
    assert results["on-cpu"].outcome.reason == "fell-back"
    if "swiftshader" in results["plain"].outcome.ran["adapter"]:
        assert results["halves"].outcome.reason == "no-gpu-feature"
    own_profile = f"--user-data-dir={storage.cache_root()}/runs/{psutil.Process().pid}-"
    processes = psutil.process_iter(["cmdline"])
    browsers = [process for process in processes if own_profile in " ".join(process.info["cmdline"] or [])]
    assert psutil.wait_procs(browsers, timeout=5)[1] == []


@needs_chromium
@pytest.mark.slow
def test_the_script_of_a_webgpu_fault_opens_its_own_page(tmp_path):
    graph = "(int32[2] x) => (int32[2] y) <int32[2] e = {7, 11}> { y = Pow(x, e) }"
    case = write_case(tmp_path / "powers", graph, np.int32([11, 7]), np.int32([11**7, 7**11]))
    options = onnx_matrix.Options(results=tmp_path / "results")
    explanation = onnx_matrix.explain(case, WEBGPU, options, steps=["platforms", "reduce"])
    assert explanation.platforms.summary.startswith("WebGPU only.")
    assert explanation.reproduces


def test_a_batch_gives_each_model_its_own_result(runner):
    assert_each_ends_its_own_way(Screener(runner), parse(WASM))
