"""Run with `pytest -m gpu`. Each TensorRT release downloads several gigabytes."""

import os

import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.cell import Cell
from support.fake_tensorrt import RELEASES
from support.runtime_checks import PLAIN, SAMPLES, UNKNOWN_OPERATOR, Sample, assert_exact, run

pytestmark = pytest.mark.gpu


@pytest.fixture(params=os.environ.get("TEST_TENSORRT", " ".join(RELEASES)).split())
def cell(request):
    return Cell("tensorrt", request.param, cuda=True)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "bfloat16"])
def test_tensorrt_outputs_are_exact(runner, cell, tmp_path, name):
    case = SAMPLES[name].case(tmp_path)
    outcome = run(runner, cell, case)
    assert_exact(outcome, case)
    assert outcome.ran["gpu"] and outcome.ran["version"] == cell.version


def test_tensorrt_refuses_an_unknown_operator(runner, cell, tmp_path):
    assert run(runner, cell, UNKNOWN_OPERATOR.case(tmp_path)).state == "unsupported"


def test_tensorrt_multiplies_in_full_float32(runner, cell, tmp_path, blobs):
    x = np.random.default_rng(0).uniform(1, 2, (512, 512)).astype(np.float32)
    graph = "g (float[512, 512] x, float[512, 512] w) => (float[512, 512] y) { y = MatMul(x, w) }"
    outcome = run(runner, cell, Sample(graph, [([x, np.eye(512, dtype=np.float32)], [])]).case(tmp_path))
    # TF32 would be out by up to 5e-4.
    np.testing.assert_allclose(arrays.load(outcome.outputs[0]["y"], blobs), x, rtol=1e-6)


def test_tensorrt_takes_its_options(runner, cell, tmp_path):
    case = PLAIN.case(tmp_path)
    assert_exact(run(runner, cell.with_options(opt="0", workspace="256"), case), case)
    half = run(runner, cell.with_options(precision="fp16"), case)
    assert half.state == ("ok" if int(cell.version.partition(".")[0]) < 11 else "unavailable")


@pytest.mark.parametrize("name", ["two outputs, in order", "changing shapes", "int64"])
def test_tvm_outputs_are_exact(runner, tmp_path, name):
    case = SAMPLES[name].case(tmp_path)
    outcome = run(runner, Cell("tvm", "0.27.0", cuda=True), case)
    assert_exact(outcome, case)
    assert outcome.ran["provider"] == "cuda"
