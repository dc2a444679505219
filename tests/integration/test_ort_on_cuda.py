"""The guard runs against the real onnxruntime-gpu wheel with no GPU. `pytest -m gpu` runs the rest."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.host import host_arch
from onnx_matrix.platforms import native
from onnx_matrix.requirements import Target
from support import CASES, read_case, text_model, write_case

pytestmark = pytest.mark.skipif(
    (sys.platform, host_arch()) != ("linux", "x86_64"), reason="needs the wheel for x86_64 Linux"
)
CELL = Cell("ort", "1.32.0", cuda=True)


@pytest.fixture(scope="module")
def without_cuda():
    requirements = runtimes.requirements_of(CELL)
    requirements = replace(
        requirements, also=(), gpu=False, env=(*requirements.env, ("CUDA_VISIBLE_DEVICES", ""))
    )
    return native.prepare(requirements, Target("x86_64"), print)


@pytest.fixture(scope="module")
def worker(without_cuda):
    started = WorkerConnection(without_cuda, 4 << 30)
    started.greet()
    yield started
    started.close()


@pytest.mark.parametrize("options", [{}, {"provider": "tensorrt"}, {"opt": "offline"}, {"tf32": "on"}])
def test_a_silent_fall_back_to_the_cpu_is_unavailable(worker, options):
    outcome = worker.run(Request(CELL.with_options(**options), read_case(CASES / "pad-avgpool")), 60)
    assert (outcome.state, outcome.reason, outcome.outputs) == ("unavailable", "fell-back", ())
    assert "fell back to CPUExecutionProvider: " in outcome.detail


def test_the_same_wheel_runs_a_cpu_cell_and_refuses_it_a_gpus_options(worker):
    case, cell = read_case(CASES / "pad-avgpool"), replace(CELL, cuda=False)
    assert worker.run(Request(cell, case), 60).ran["provider"] == "CPUExecutionProvider"
    for options in ({"provider": "tensorrt"}, {"tf32": "on"}):
        assert worker.run(Request(cell.with_options(**options), case), 60).reason == "no-such-option"


def test_the_reproducing_script_refuses_to_fall_back_too(without_cuda):
    source = f"{runtimes.RUNTIMES['ort'].script(CELL)}\nopen_model({str(CASES / 'pad-avgpool/model.onnx')!r})"
    env = {**os.environ, **dict(without_cuda.requirements.env), "PYTHONPATH": without_cuda.site}
    done = subprocess.run(
        [without_cuda.interpreter, "-S", "-c", source], env=env, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.endswith("ONNX Runtime fell back to CPUExecutionProvider.\n")


@pytest.fixture
def product(tmp_path):
    """Exact in float32; TF32 keeps 10 bits of each factor, and so loses the 12th."""
    model = text_model("g (float[256,256] a, float[256,256] b) => (float[256,256] y) { y = MatMul(a, b) }")
    a = np.full((256, 256), 1 + 2**-12, np.float32)
    return read_case(write_case(tmp_path / "product", model, [a, np.eye(256, dtype=np.float32)], [a]))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("version", "provider"),
    [("1.14.1", "cuda"), ("1.18.1", "cuda"), ("1.21.0", "cuda"), ("1.32.0", "cuda"), ("1.21.0", "tensorrt")],
)
def test_a_gpu_computes_in_true_float32_and_is_recorded(runner, product, version, provider):
    [outcome] = runner.run_many(
        [Request(CELL.at(version).with_options(provider=provider), product, fresh=True)]
    )
    assert outcome.outputs == (product.data_sets[0].expected,), outcome
    assert outcome.ran["provider"].lower() == f"{provider}executionprovider"
    assert {"gpu", "driver"} <= set(outcome.ran)
    assert "precision" not in outcome.ran


@pytest.mark.gpu
def test_tf32_is_recorded_when_it_is_asked_for(runner, product):
    [outcome] = runner.run_many([Request(CELL.at("1.21.0").with_options(tf32="on"), product, fresh=True)])
    assert (outcome.state, outcome.ran.get("precision")) == ("ok", "tf32")
