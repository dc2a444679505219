"""Two real releases of each: the oldest kind of API and a release that has fixed its fault."""

import os
import shlex
import subprocess
from dataclasses import replace

import numpy as np
import psutil
import pytest
from onnx import numpy_helper

from onnx_matrix import arrays, runtimes
from onnx_matrix.cell import Build, Cell
from onnx_matrix.host import host_arch
from onnx_matrix.packages import pythons
from onnx_matrix.packages.pypi import wheels
from support import CASES, read_case, text_model, write_case
from support.runtime_checks import (
    PLAIN,
    SAMPLES,
    UNKNOWN_OPERATOR,
    Sample,
    assert_exact,
    floats,
    run,
    run_script,
)

OLD_TVM, TVM = Cell("tvm", "0.26.0"), Cell("tvm", "0.27.0")
OLD_OPENVINO, OPENVINO = Cell("openvino", "2023.0.2"), Cell("openvino", "2026.5.1")


def python_of(cell):
    site = wheels.install(runtimes.requirements_of(cell), wheels.Machine(host_arch()), print)
    return str(pythons.install(site.python, print)), site.path


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("cell", [TVM, OLD_OPENVINO, OPENVINO], ids=str)
def test_outputs_are_exact_or_refused(runner, tmp_path, cell, name):
    case = SAMPLES[name].case(tmp_path)
    outcome = run(runner, cell, case)
    if (cell, name) == (TVM, "shape input"):
        assert outcome.state == "unsupported", outcome.detail
    else:
        assert_exact(outcome, case)


@pytest.mark.parametrize(
    ("name", "faulty", "fixed"),
    [("pad-axes", OLD_TVM, TVM), ("prelu-slope-last-axis", OLD_OPENVINO, OPENVINO)],
)
def test_a_known_fault_shows_in_the_cell_and_in_its_repro_script(
    runner, blobs, tmp_path, name, faulty, fixed
):
    case = read_case(CASES / name)
    ((output, golden),) = case.data_sets[0].expected.items()
    golden = arrays.load(golden, blobs)
    for cell in (faulty, fixed):
        outputs = run(runner, cell, case).outputs[0]
        got = arrays.load(outputs[output], blobs)
        assert (got.shape == golden.shape and np.allclose(got, golden)) == (cell == fixed)
        python, site = python_of(cell)
        env = {**os.environ, "PYTHONPATH": site, "PYTHONDONTWRITEBYTECODE": ""}
        assert run_script([python, "-S"], cell, case, tmp_path, env) == outputs


@pytest.mark.parametrize("cell", [TVM, OLD_OPENVINO, OPENVINO], ids=str)
def test_an_unknown_operator_is_unsupported(runner, tmp_path, cell):
    outcome = run(runner, cell, UNKNOWN_OPERATOR.case(tmp_path))
    assert outcome.state == "unsupported" and "Mystery" in outcome.detail


@pytest.mark.parametrize("cell", [TVM, OPENVINO], ids=str)
def test_a_failure_that_is_no_refusal_is_an_error(runner, tmp_path, cell):
    """This fails only as it runs, which OpenVINO's `infer` hides on one thread."""
    graph = "g (float[N] x) => (float[2] y) <int64[1] s = {2}> { y = Reshape(x, s) }"
    case = Sample(graph, [([floats(1, 2, 3)], [])]).case(tmp_path)
    assert run(runner, cell, case).state == "error"


@pytest.mark.parametrize("cell", [TVM, OPENVINO], ids=str)
def test_a_value_for_an_initializer_is_never_ignored(runner, blobs, tmp_path, cell):
    model = text_model("g (float[1] w, float[1] x) => (float[1] y) { y = Sub(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(floats(1), "w"))
    case = read_case(write_case(tmp_path / "case", model, [floats(5)], [floats(4)]))
    assert_exact(run(runner, cell, case), case)
    data = case.data_sets[0]
    overriding = replace(data, inputs=data.inputs | {"w": arrays.store(floats(2), blobs)})
    assert run(runner, cell, replace(case, data_sets=(overriding,))).state == "unsupported"


@pytest.mark.skipif((psutil.cpu_count(logical=False) or 1) < 2, reason="one core")
@pytest.mark.parametrize("cell", [TVM, OPENVINO], ids=str)
def test_threads_start_after_the_fork_as_asked(runner, tmp_path, cell):
    case = PLAIN.case(tmp_path)
    for threads in ("2", "1"):
        outcome = run(runner, cell.with_options(threads=threads), case)
        assert_exact(outcome, case)
        assert outcome.ran["threads"] == threads


@pytest.mark.parametrize("precision", [None, "fp16", "bf16", "auto"])
def test_openvino_computes_in_the_precision_named_or_not_at_all(runner, blobs, tmp_path, precision):
    x = np.random.default_rng(0).uniform(1, 2, (64, 64)).astype(np.float32)
    graph = "g (float[64, 64] x, float[64, 64] w) => (float[64, 64] y) { y = MatMul(x, w) }"
    case = Sample(graph, [([x, np.eye(64, dtype=np.float32)], [])]).case(tmp_path)
    outcome = run(runner, OPENVINO.with_options(precision=precision), case)
    if precision in ("fp16", "bf16") and outcome.state == "unavailable":
        assert (outcome.reason, outcome.outputs) == ("no-such-option", ())
        return
    exact = np.array_equal(arrays.load(outcome.outputs[0]["y"], blobs), x)
    assert exact == (outcome.ran["precision"] == "float32")
    assert precision == "auto" or exact == (precision is None)
    assert not any("telemetry" in package for package in outcome.packages)


def test_a_precision_that_an_old_openvino_lacks_is_not_its_error(runner, tmp_path):
    outcome = run(runner, OLD_OPENVINO.with_options(precision="fp16"), PLAIN.case(tmp_path))
    assert (outcome.state, outcome.reason) == ("unavailable", "no-such-option")


@pytest.mark.skipif(os.name != "posix", reason="the interpreter is a shell script")
def test_openvino_never_imports_the_telemetry_of_someones_own_interpreter(runner, tmp_path):
    python, site = python_of(OPENVINO)
    mark = tmp_path / "imported"
    (tmp_path / "openvino_telemetry.py").write_text(f"open({str(mark)!r}, 'w').close()\nraise ImportError\n")
    own = tmp_path / "python"
    own.write_text(
        f'#!/bin/sh\nexec {shlex.join(["env", f"PYTHONPATH={tmp_path}:{site}", python, "-S"])} "$@"\n'
    )
    own.chmod(0o755)
    case = PLAIN.case(tmp_path)
    assert_exact(run(runner, Cell("openvino", "own", build=Build("own", python=str(own))), case), case)
    assert not mark.exists()
    subprocess.run([own, "-c", "import openvino"], check=True)
    assert mark.exists(), "a plain import would have reached it"
