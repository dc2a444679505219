"""The way that macOS and Windows run each job: in a new interpreter."""

import os
import sys

import psutil
import pytest

from onnx_matrix import platforms, runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Limits, Request
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.local import LocalRunner
from support import CASES, read_case
from support.native_code import case_that_runs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds a Linux library")
CELL = Cell("ort", "1.32.0")


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_FORK", "off")
    local = LocalRunner(Limits(jobs=1, memory=300 << 20))
    yield local
    local.close()


def run(runner, case, **settings):
    return runner.run_many([Request(CELL, case, fresh=True, store=False, **settings)])[0]


def test_a_job_has_a_new_interpreter_and_gives_what_a_forked_one_does(runner, tmp_path, monkeypatch):
    case = case_that_runs('system("cat /proc/$PPID/cmdline");', tmp_path)
    spawned = run(runner, case)
    runner.close()
    monkeypatch.delenv("ONNX_MATRIX_FORK")
    forked = run(runner, case)
    assert (spawned.state, spawned.outputs) == ("ok", forked.outputs)
    assert ("job.json" in spawned.log, "job.json" in forked.log) == (True, False)


@pytest.mark.parametrize(
    ("statements", "timeout", "ending"),
    [
        ("*(volatile int *)0 = 1;", None, ("crash", "signal")),
        ("_exit(0);", None, ("crash", "exited")),
        ("pause();", 0.5, ("timeout", "timeout")),
        ("memset(malloc(400 << 20), 1, 400 << 20); pause();", None, ("crash", "out-of-memory")),
    ],
)
def test_a_job_that_dies_is_reported_and_costs_the_next_nothing(
    runner, tmp_path, statements, timeout, ending
):
    outcome = run(runner, case_that_runs(statements, tmp_path), timeout=timeout)
    assert (outcome.state, outcome.reason) == ending
    assert run(runner, read_case(CASES / "pad-avgpool")).state == "ok"


def test_a_job_ends_when_its_host_has_gone(runner, tmp_path):
    os.mkfifo(tmp_path / "pid")
    write_pid = f'FILE *f = fopen("{tmp_path}/pid", "w"); fprintf(f, "%d", getpid()); fclose(f); pause();'
    environment = platforms.prepare(runtimes.requirements_of(CELL), runtimes.target_of(CELL), print)
    worker = WorkerConnection(environment, 1 << 30)
    try:
        worker.greet()
        worker._send(worker._job(Request(CELL, case_that_runs(write_pid, tmp_path)), 60))
        job = int((tmp_path / "pid").read_text())
        worker._transport.writer.close()
        assert worker._transport.reader.read() == b""
        assert not psutil.pid_exists(job)
    finally:
        worker.close()
