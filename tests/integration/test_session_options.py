"""Threads, the memory pattern and config entries, on releases of ONNX Runtime in which they matter."""

import subprocess

import numpy as np
import psutil
import pytest
from onnx import numpy_helper

from onnx_matrix import platforms, runtimes
from onnx_matrix.execution.pool import setup_of
from onnx_matrix.matrix.syntax import parse
from onnx_matrix.platforms import variables
from support import CASES, ask, read_case, statuses, text_model, write_case
from support.runtime_checks import assert_exact, run


def halves(seed, *shape):
    return np.random.default_rng(seed).normal(1, 0.5, shape).astype(np.float16)


def with_weights(model, **weights):
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


@pytest.fixture(scope="module")
def case():
    return read_case(CASES / "pad-avgpool")


def test_a_config_entry_cures_a_fault_of_prepacking(tmp_path):
    graph = """g (float16[1,1,16] x) => (float16[1,1,16] y) {
        y = com.microsoft.SkipLayerNormalization(x, residual, gain, offset) }"""
    model = text_model(graph, domains=', "com.microsoft" : 1')
    with_weights(model, residual=halves(0, 1, 1, 16), gain=halves(1, 16), offset=halves(2, 16))
    write_case(tmp_path / "skip", model, [halves(3, 1, 1, 16)])
    cured = "ort@1.20.0/config.session.disable_prepacking=1"
    _, answer = ask("run", "skip", "--on", "ort@1.20.0", "--on", cured, cwd=tmp_path)
    assert statuses(answer) == {("skip", "ort@1.20.0"): "error", ("skip", cured): "pass"}


def test_explain_offers_to_switch_the_memory_pattern_off(tmp_path):
    graph = """g (float16[1,24,32] x) => (float16[1,24,32] y) {
        once = LayerNormalization(x, gain, offset)
        y = LayerNormalization(once, gain, offset) }"""
    model = with_weights(text_model(graph), gain=halves(0, 32), offset=halves(1, 32))
    for number in range(2):
        write_case(tmp_path / "twice", model, [halves(2 + number, 1, 24, 32)], data_set=number)
    _, answer = ask("explain", "twice", "--on", "ort@1.18.1", "--steps", "optimizer", cwd=tmp_path)
    code_by_title = {each["title"]: each["code"] for each in answer["workarounds"]}
    assert "options.enable_mem_pattern = False" in code_by_title["Use mem_pattern=off"]
    assert "Use threads=0" not in code_by_title


def test_the_runtimes_own_threads_are_recorded_and_never_cached(runner, case):
    cell = parse("ort@1.32.0/threads=0")
    run(runner, cell, case)
    outcome = run(runner, cell, case)
    assert_exact(outcome, case)
    assert not outcome.cached
    assert (outcome.ran["threads"] == "1") == (psutil.cpu_count(logical=False) == 1)


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("session.disable_prepack=1", "Did you mean 'session.disable_prepacking'?"),
        ("Session.Disable_Prepacking=1", "Did you mean 'session.disable_prepacking'?"),
        ("disable_prepacking=1", "Did you mean 'session.disable_prepacking'?"),
        ("session.disable_prepacking=true", "Write 0 or 1."),
        ("session.intra_op_num_threads=4", "Use threads="),
    ],
)
def test_an_entry_that_would_be_ignored_is_refused(runner, case, entry, advice):
    outcome = run(runner, parse(f"ort@1.32.0/config.{entry}"), case)
    assert (outcome.state, outcome.reason) == ("unavailable", "no-such-option")
    assert advice in outcome.detail


def test_an_entry_of_another_release_runs_and_is_recorded(runner, case):
    cell = parse("ort@1.15.0/config.session.disable_aot_function_inlining=1")
    assert run(runner, cell, case).ran["config_not_found"] == "session.disable_aot_function_inlining"
    assert "config_not_found" not in run(runner, cell.at("1.32.0"), case).ran


def test_the_script_of_a_bundle_sets_every_option(runner, case):
    options = "threads=0/mem_pattern=off/arena=off/execution_mode=parallel/config.session.log_id=a'%2FB"
    cell = parse(f"ort@1.32.0/{options}")
    assert_exact(run(runner, cell, case), case)
    environment = platforms.prepare(*setup_of(cell), print)
    script = f"""import site
site.addsitedir({environment.site!r})
import onnxruntime
def show(path, options, **arguments):
    print(options.intra_op_num_threads, options.enable_mem_pattern, options.enable_cpu_mem_arena)
    print(options.execution_mode.name, options.get_session_config_entry("session.log_id"))
    raise SystemExit
onnxruntime.InferenceSession = show
{runtimes.RUNTIMES["ort"].script(cell)}
open_model("model.onnx")"""
    words = [environment.interpreter, "-I", "-S", "-c", script]
    printed = subprocess.check_output(words, env=variables.for_process(environment), text=True)
    assert printed.splitlines()[-2:] == ["0 False False", "ORT_PARALLEL a'/B"]
