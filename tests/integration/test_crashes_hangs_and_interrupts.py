import contextlib
import json
import shutil
import signal

import onnx
import psutil
import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.errors import OwnFault
from onnx_matrix.execution import Request, store
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.scheduler import Scheduler
from support import CASES, ask, command, read_case, statuses
from support.processes import (
    LAST_WORDS,
    endless_case,
    greedy_case,
    has_ended,
    quick_case,
    started,
    talkative,
    wait_for,
)

CELL = "ort@1.21.0"


def test_a_crash_a_hang_and_too_much_memory_each_cost_one_result(tmp_path):
    crashing = shutil.copytree(CASES / "transpose-cast-matmul", tmp_path / "1-crash") / "model.onnx"
    onnx.save(talkative(onnx.load(crashing)), crashing)
    endless_case(tmp_path / "3-hang")
    greedy_case(tmp_path / "5-greedy", 1 << 28)
    for name in ("2", "4", "6"):
        quick_case(tmp_path / name)
    words = ("run", ".", "--on", CELL, "--jobs", 1, "--timeout", 4, "--memory", "150M")
    code, answer = ask(*words, cwd=tmp_path)
    assert code == 1
    assert [(r["status"], r["reason"], LAST_WORDS in r["log"]) for r in answer["results"]] == [
        ("crash", "signal", True),
        ("pass", "", False),
        ("timeout", "timeout", True),
        ("pass", "", False),
        ("crash", "out-of-memory", True),
        ("pass", "", False),
    ]
    screen = command("collect", cwd=tmp_path).stdout
    assert "Died of SIGSEGV." in screen and screen.count(LAST_WORDS) == 3
    again = ask(*words[:-4], "--timeout", 1, *words[-2:], cwd=tmp_path)[1]["results"]
    assert not again[2]["cached"] and not again[4]["cached"]


def test_an_outcome_from_a_run_with_no_limit_does_not_answer_for_one_with_a_limit(tmp_path):
    greedy_case(tmp_path / "greedy", 1 << 26)
    assert ask("run", "greedy", "--on", CELL, cwd=tmp_path)[0] == 0
    answer = ask("run", "greedy", "--on", CELL, "--memory", "64M", cwd=tmp_path)[1]
    assert answer["results"][0]["reason"] == "out-of-memory"


@contextlib.contextmanager
def hanging(folder):
    """A run that has finished one case and is stuck in the next, with its worker and its job."""
    quick_case(folder / "a")
    endless_case(folder / "b")
    with started("run", "a", "b", "--on", CELL, "--jobs", 1, "--timeout", 10, "--json", cwd=folder) as run:
        wait_for(lambda: any(file.stat().st_size for file in folder.glob("results/*/outcomes.jsonl")))
        wait_for(lambda: len(run.children(recursive=True)) >= 2)
        yield run, run.children(recursive=True)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_child_and_keeps_what_it_finished(tmp_path, sign):
    with hanging(tmp_path) as (run, children):
        run.send_signal(sign)
        complaint = run.communicate()[1]
    if sign == signal.SIGKILL:  # the worker sees that its host is gone
        wait_for(lambda: all(map(has_ended, children)))
    else:
        assert run.returncode == 130 and "Interrupted" in complaint and "Traceback" not in complaint
        assert all(map(has_ended, children))
    code, kept = ask("collect", cwd=tmp_path)
    assert code == 3
    assert [(r["status"], r["reason"]) for r in kept["results"]] == [("pass", ""), ("unavailable", "not-run")]
    if sign == signal.SIGINT:
        resumed = ask("run", "a", "b", "--on", CELL, "--timeout", 2, cwd=tmp_path)[1]["results"]
        assert [(r["status"], r["cached"]) for r in resumed] == [("pass", True), ("timeout", False)]


@pytest.mark.slow
def test_a_job_that_someone_else_ends_is_not_remembered_as_the_runtimes_crash(tmp_path):
    with hanging(tmp_path) as (run, children):
        next(child for child in children if child.ppid() != run.pid).terminate()
        assert "SIGTERM" in json.loads(run.communicate()[0])["results"][1]["detail"]
    answer = ask("run", "b", "--on", CELL, "--timeout", 0.3, cwd=tmp_path)[1]
    assert statuses(answer) == {("b", CELL): "timeout"}


def request_for(folder):
    return Request(Cell("ort", "1.21.0"), read_case(quick_case(folder)))


def test_a_model_that_changes_during_a_run_leaves_no_outcome_under_its_old_digest(tmp_path, runner):
    request = request_for(tmp_path / "case")
    runner.run_many([Request(request.cell, request.case, store=False)])
    model = tmp_path / "case/model.onnx"
    original = model.read_bytes()
    model.write_bytes(original.replace(b"Neg", b"Abs"))
    assert runner.run_many([request])[0].reason == "model-changed"
    model.write_bytes(original)
    assert ask("run", "case", "--on", CELL, cwd=tmp_path)[0] == 0


def test_a_tensor_that_a_power_cut_emptied_is_made_again(tmp_path, runner, blobs):
    request = request_for(tmp_path / "case")
    output = blobs.path(runner.run_many([request])[0].outputs[0]["y"].blob)
    whole = output.read_bytes()
    output.write_bytes(b"")
    assert not runner.run_many([request])[0].cached
    assert output.read_bytes() == whole


def test_a_missing_input_file_is_not_the_runtimes_error(tmp_path, runner, blobs):
    request = request_for(tmp_path / "case")
    blobs.path(request.case.data_sets[0].inputs["x"].blob).unlink()
    outcome = runner.run_many([request])[0]
    assert (outcome.state, outcome.reason) == ("unavailable", "cache-damaged")


def raising(error):
    def fail(*arguments):
        raise error

    return fail


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "raised"),
    [
        (WorkerConnection, "run", raising(ZeroDivisionError()), ZeroDivisionError),
        (store, "load_cached", raising(KeyError()), KeyError),
        (store, "save", raising(PermissionError()), OwnFault),
        (Scheduler, "_serve_lanes", lambda scheduler: None, OwnFault),
    ],
)
def test_an_own_fault_in_a_thread_ends_the_batch_and_the_runner_serves_again(
    tmp_path, runner, monkeypatch, owner, name, replacement, raised
):
    request = request_for(tmp_path / "case")
    before = set(psutil.Process().children())
    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr(owner, name, replacement)
        runner.run_many([request])
    assert all(map(has_ended, set(psutil.Process().children()) - before))
    assert runner.run_many([request])[0].state == "ok"
