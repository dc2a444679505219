"""Timed jobs in real workers. Nothing here depends on how long anything takes."""

import contextlib
import os
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.bundle import speed_repro
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.execution.pool import setup_of
from onnx_matrix.execution.speed import SpeedRequest
from onnx_matrix.storage import cached_blobs
from onnx_matrix.worker.protocol import Times
from support import CASES, ask, command, read_case, text_model, write_case
from support.cluster import wait_for
from support.timings import comparison

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at Linux's processes")
CELL = Cell("ort", "1.32.0")
SMALL = CASES / "pad-avgpool"
TURN = {"kind": "turn", "data_set": 0, "seconds": 0}
GREEDY = """g (float[1] x, int64[1] n) => (float[1] y) {
    wide = Expand(x, n)
    y = ReduceMax(wide)
}"""
# Only without optimisation is the wide tensor ever made.
NEEDLESS = """g (float[1] x) => (int64[1] y) <int64[1] n = {6000000}> {
    wide = Expand(x, n)
    y = Shape(wide)
}"""
# Limits that no time comes near, so that the clock decides neither the answer nor the number of rounds.
ONLY_MEMORY = "qualify: {speed: {latency: 1000000, load: 1000000}}"


def greedy_case(folder, megabytes):
    one = np.ones(1, np.float32)
    return write_case(folder, text_model(GREEDY), [one, np.array([megabytes * 250_000])], [one])


@pytest.fixture(params=["on", "off"])
def runner(request, monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_FORK", request.param)
    with contextlib.closing(LocalRunner()) as local:
        yield local


def start(runner, folder):
    """Return a worker that has opened the case in a timed job, and the job's process."""
    worker = runner.workers.take(runner.workers.prepare(setup_of(CELL)), CELL)
    opened = worker.start_timed(Request(CELL, read_case(folder), kind="timed", arguments=("0",)), 60)
    assert len(opened["seconds"]) == 1
    (job,) = psutil.Process(worker._transport._process.pid).children()
    return worker, job


def test_a_job_keeps_to_one_core_waits_suspended_and_counts_only_its_own_memory(runner, tmp_path):
    worker, job = start(runner, greedy_case(tmp_path, 40))
    assert 40e6 < worker.steer(TURN, 60)["memory"] < 160e6
    wait_for(lambda: job.status() == psutil.STATUS_STOPPED)
    assert len(job.cpu_affinity()) == 1
    assert worker.steer({"kind": "stop"}, 60).state == "ok"

    worker.start_timed(Request(CELL, read_case(SMALL), kind="timed"), 60)
    assert worker.steer(TURN, 60)["memory"] < 30e6
    worker.close()


def test_a_job_that_dies_between_turns_is_a_crash_and_the_worker_lives_on(runner):
    worker, job = start(runner, SMALL)
    job.kill()
    assert worker.steer(TURN, 60).state == "crash"
    assert worker.run(Request(CELL, read_case(SMALL)), 60).state == "ok"
    worker.close()


def test_a_suspended_job_ends_with_its_host(runner):
    worker, job = start(runner, SMALL)
    worker._transport.writer.close()
    wait_for(lambda: not job.is_running())
    worker.close()


def test_the_worker_for_node_gives_the_times_that_the_protocol_names():
    cell = Cell("ort-web", "1.19.2")
    with contextlib.closing(LocalRunner()) as local:
        worker = local.workers.take(local.workers.prepare(setup_of(cell)), cell)
        opened = worker.start_timed(Request(cell, read_case(SMALL), kind="timed", arguments=("0",)), 120)
        for times in (opened, worker.steer(TURN, 120)):
            assert times.keys() == Times.__annotations__.keys()
            assert len(times["seconds"]) == 1 and times["seconds"][0] > 0 and times["memory"] >= 0
        assert worker.steer({"kind": "stop"}, 120).state == "ok"
        worker.close()


def test_a_side_that_fails_is_named_and_gives_no_ratio():
    request = SpeedRequest.of(read_case(CASES / "relu-clip-double"), CELL.with_options(opt="disable"), CELL)
    with contextlib.closing(LocalRunner()) as local:
        found = local.compare_speed(request)
    assert (found.ratios, {each.failure for each in found.unmeasured}) == ((), {"error"})
    assert found.unmeasured[0].detail.startswith(f"{CELL} failed")


def test_more_memory_blocks_a_move_and_is_stored_for_collect(tmp_path):
    write_case(tmp_path / "greedy", text_model(NEEDLESS), [np.ones(1, np.float32)], [np.array([6_000_000])])
    (tmp_path / "matrix.yaml").write_text(f"cases: greedy\n{ONLY_MEMORY}")
    move = ("qualify", "--from", CELL, "--to", f"{CELL}/opt=disable")
    code, answer = ask(*move, cwd=tmp_path)
    rows = {row["measure"]: row for row in answer["candidates"][0]["speed"]}
    assert (code, rows["memory"]["change"], rows["load"]["limit"]) == (1, "worse", 1_000_000)
    command("collect", "--html", "again.html", cwd=tmp_path)
    assert "Speed and memory" in (tmp_path / "again.html").read_text("utf-8")
    assert ask(*move, "--no-speed", cwd=tmp_path)[0] == 0


@pytest.mark.slow
def test_an_emulated_cell_gives_no_times_and_says_why(tmp_path):
    move = ("--from", "ort@1.15.0/arm64/opt=disable", "--to", "ort@1.15.0/arm64")
    code, answer = ask("qualify", SMALL, *move, "--speed", "--strict", cwd=tmp_path)
    (candidate,) = answer["candidates"]
    assert (code, candidate["speed"]) == (3, [])
    assert "is emulated" in candidate["not_covered"][0]["detail"]


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    """A folder, and the explanation there of the memory that an unoptimised model needs."""
    folder = tmp_path_factory.mktemp("explained")
    write_case(folder / "greedy", text_model(NEEDLESS), [np.ones(1, np.float32)], [np.array([6_000_000])])
    (folder / "matrix.yaml").write_text(f"cases: greedy\n{ONLY_MEMORY}")
    cells = ("--on", f"{CELL}/opt=disable", "--good", CELL)
    return folder, *ask(
        "explain", "matrix.yaml", *cells, "--measure", "memory", "--steps", "reduce", cwd=folder
    )


def run_script(bundle):
    """Run one round of the bundle's script."""
    script = bundle / "repro.py"
    script.write_text(script.read_text().replace("ROUNDS = 9", "ROUNDS = 1"))
    with contextlib.closing(LocalRunner()) as local:
        environment = local.workers.prepare(setup_of(CELL)).environment
    variables = {**os.environ, "PYTHONPATH": str(environment.site)}
    words = [environment.interpreter, script]
    return subprocess.run(words, env=variables, capture_output=True, text=True, check=False)


def test_more_memory_is_traced_to_its_nodes_and_the_script_prints_the_ratio(explained):
    folder, code, answer = explained
    assert (code, answer["reduced"]["ops"], answer["reproduces"]) == (1, ["Expand", "Shape"], True)
    done = run_script(folder / answer["bundle"])
    assert (done.returncode, "memory ratio: " in done.stdout) == (1, True)
    command("collect", "--markdown", "again.md", cwd=folder)
    assert "The smallest model that shows it" in (folder / "again.md").read_text("utf-8")


@pytest.mark.parametrize("measure", ["latency", "load"])
def test_the_script_takes_each_time(tmp_path, measure):
    shutil.copy(SMALL / "model.onnx", tmp_path)
    side = Result("small", CELL, Outcome("ok"), None)
    speed_repro.write(read_case(SMALL), side, side, comparison().ratio(measure), tmp_path, cached_blobs())
    assert f"{measure} ratio: " in run_script(tmp_path).stdout


def test_a_search_of_emulated_cells_stops_at_once(tmp_path):
    code, answer = ask("bisect", SMALL, "--on", "ort@1.15.0..1.16.0/arm64", "--speed", cwd=tmp_path)
    assert (code, answer["probes"]) == (3, 1) and "is emulated" in answer["notes"][0]
