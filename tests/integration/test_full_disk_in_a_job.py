"""A job that cannot write is `unavailable`, and passes once there is room."""

import contextlib
import os
import subprocess
import sys

import numpy as np
import onnx
import psutil
import pytest

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request
from onnx_matrix.execution.local import LocalRunner
from support import read_case, text_model, write_case
from support.runtime_checks import assert_exact

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits another process, and mounts a tmpfs")
OFFLINE = Cell("ort", "1.20.1").with_options(opt="offline")
MIB = 1 << 20


def heavy_case(folder, external=False):
    """4 MiB of weights that no earlier run has seen, and an output as large."""
    weights = np.random.default_rng().random(MIB, np.float32)
    model = text_model(f"g (float[1] x) => (float[{MIB}] y) {{ y = Mul(x, w) }}")
    write_case(folder, model, [np.float32([1])], [weights])
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="weights")
    return read_case(folder)


def outcome_of(runner, cell, case):
    return runner.run_many([Request(cell, case)])[0]


@pytest.fixture
def warm(tmp_path):
    """A runner whose one worker has started, and that worker's process."""
    before = set(psutil.Process().children())
    with contextlib.closing(LocalRunner()) as runner:
        outcome_of(runner, OFFLINE, heavy_case(tmp_path / "first"))
        (worker,) = set(psutil.Process().children()) - before
        yield runner, worker


@pytest.mark.parametrize(("opt", "external"), [("offline", False), ("offline", True), ("all", False)])
def test_a_limit_on_file_size(warm, tmp_path, opt, external):
    runner, worker = warm
    cell, case = OFFLINE.with_options(opt=opt), heavy_case(tmp_path / "case", external)
    storage.cached_blobs().path(case.data_sets[0].expected["y"].blob).unlink()
    usual = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (2 * MIB, usual[1]))
    outcome = outcome_of(runner, cell, case)
    assert (outcome.state, outcome.reason) == ("unavailable", "disk-full"), outcome
    worker.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert_exact(outcome_of(runner, cell, case), case)


@pytest.mark.parametrize("external", [False, True])
def test_a_full_disk(warm, tmp_path, external):
    runner, worker = warm
    case, scratch = heavy_case(tmp_path / "case", external), worker.cwd()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", scratch], check=False).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        outcome = outcome_of(runner, OFFLINE, case)
        left = os.listdir(scratch)
    finally:
        subprocess.run(["umount", scratch], check=True)
    assert (outcome.state, outcome.reason) == ("unavailable", "disk-full"), outcome
    assert "job-files" not in left
    assert_exact(outcome_of(runner, OFFLINE, case), case)
