"""Batches of models on a real runtime."""

import contextlib
import subprocess
import sys
import threading
import time
from dataclasses import replace

import psutil
import pytest

from onnx_matrix import generator, scope, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import Limits, program, store
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.generator import Support, generate
from onnx_matrix.hunts.screen import Screener, Tally, open_stream
from onnx_matrix.platforms.process import ProcessTransport
from onnx_matrix.processes import Stopped
from support.processes import has_ended, wait_for
from support.screening import CRASHING, ENDLESS, RIGHT, UNSUPPORTED, WRONG, assert_each_ends_its_own_way

CELL = Cell("ort", "1.21.0")
# Real damage to a heap shows by chance. This is added to the adapter, and always does.
DAMAGE = """
_opened = []


def open_model(job, open_real=open_model):
    with open(job["model"], "rb") as file:
        _opened.append(file.read())
    if _opened[-1] == {victim!r} and {culprit!r} in _opened:
        os.abort()
    return open_real(job)
"""


def running_pids():
    return {process.pid for process in psutil.process_iter() if not has_ended(process)}


def makers():
    """Return the child processes that generate models."""
    living = [child for child in psutil.Process().children() if not has_ended(child)]
    return [child for child in living if "screen.maker" in " ".join(child.cmdline())]


@pytest.fixture
def whole_rounds(monkeypatch):
    """No round is cut short, however busy the machine is."""
    monkeypatch.setattr("onnx_matrix.hunts.screen.stream._ROUND_SECONDS", 600)


@contextlib.contextmanager
def open_screener(jobs=1, timeout=60):
    with scope.opened(), contextlib.closing(LocalRunner(Limits(jobs=jobs))) as runner:
        yield Screener(runner, timeout, jobs)


def test_a_crash_and_a_hang_each_cost_one_model():
    with open_screener(timeout=2) as screener:
        assert_each_ends_its_own_way(screener, CELL, crash=CRASHING, timeout=ENDLESS)
        assert screener.screen(CELL, [CRASHING])[0].signal == "SIGSEGV"


def test_a_batch_needs_neither_a_fork_nor_a_shared_disk(monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_FORK", "off")
    monkeypatch.setattr(ProcessTransport, "shares_files", False)
    with open_screener() as screener:
        assert_each_ends_its_own_way(screener, CELL, crash=CRASHING)
        assert screener.screen(CELL, [RIGHT])[0].state == "same"
        assert len(list(storage.scratch().glob("*/models/*"))) == 1


@pytest.mark.usefixtures("whole_rounds")
def test_a_stream_counts_every_model_once_and_keeps_nothing(monkeypatch):
    with open_screener(jobs=2) as screener:
        support = screener.support(CELL)
        assert support.max_opset == 22
        # Other tests share the cache, so this takes away the means to add an outcome or a blob.
        monkeypatch.setattr(store, "save", None)
        monkeypatch.setattr(storage.Blobs, "trust", None)
        with open_stream(screener, CELL, 5, support, count=100) as stream:
            batches = list(stream)
        assert not [path for path in storage.scratch().iterdir() if path.is_file()]
        assert not makers()
        samples = [generate(5, number, support) for number in range(100)]
        results = screener.screen(CELL, samples)
    alone = Tally()
    for sample, result in zip(samples, results, strict=True):
        alone.count(sample, result)
    total = sum((batch.tally for batch in batches), Tally())
    assert total == stream.tally
    assert total.models + total.unsupported == 100
    assert total.operators == alone.operators
    # A model that reads memory which it has not set may pass in one process and fail in another.
    suspects = {suspect.number for batch in batches for suspect in batch.suspects}
    assert suspects >= {number for number, result in enumerate(results) if result.state == "error"}
    assert sum(len(batch.suspects) for batch in batches) == total.suspects < 25
    assert total.logged and total.fired
    assert set(total.fired) < total.optimizers


def test_a_type_that_gives_a_wrong_result_is_still_searched(monkeypatch):
    probes = [replace(WRONG, name="type-int8"), replace(UNSUPPORTED, name="type-int16")]
    monkeypatch.setattr(generator, "probes", lambda: probes)
    with open_screener() as screener:
        assert screener.support(CELL).types & {"int8", "int16"} == {"int8"}


def test_a_cell_that_cannot_be_had_screens_nothing():
    cell = CELL.with_options(**{"config.session.disable_prepacking": "yes"})
    with open_screener() as screener:
        with pytest.raises(Unavailable, match="would ignore"):
            screener.support(cell)
        with open_stream(screener, cell, 0, Support()) as stream, pytest.raises(Unavailable, match="ignore"):
            list(stream)
    assert (stream.tally.models, list(stream.tally.unavailable)) == (0, ["no-such-option"])


def test_an_abort_ends_the_job_of_another_thread_and_leaves_the_runner_fit():
    raised = []

    def hang():
        with pytest.raises(Stopped) as caught:
            screener.screen(CELL, [ENDLESS])
        raised.append(caught.value)

    with open_screener(timeout=600) as screener:
        thread = threading.Thread(target=scope.bound(hang))
        thread.start()
        wait_for(lambda: list(storage.scratch().glob("*/job-files/0.onnx")))
        assert screener.screen(CELL, [RIGHT])[0].state == "same"
        screener.runner.abort()
        thread.join()
        assert raised
        assert screener.screen(CELL, [RIGHT])[0].state == "same"


def test_a_program_with_no_main_guard_is_run_once_and_its_interrupt_leaves_no_process(tmp_path):
    (tmp_path / "program.py").write_text("""
import psutil
from onnx_matrix import scope
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Limits
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.hunts.screen import Screener, open_stream

print("started")
cell = Cell("ort", "1.21.0")
try:
    with scope.opened():
        screener = Screener(LocalRunner(Limits(jobs=1)))
        with open_stream(screener, cell, 0, screener.support(cell)) as stream:
            next(iter(stream))
            children = psutil.Process().children(recursive=True)
            raise KeyboardInterrupt
except KeyboardInterrupt:
    print(*(child.pid for child in children))
    input()
""")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-u", "program.py"], cwd=tmp_path, text=True, **pipes) as run:
        assert run.stdout.readline() == "started\n"
        children = set(map(int, run.stdout.readline().split()))
        assert len(children) > 1
        wait_for(lambda: not children & running_pids())
        assert run.communicate("\n") == ("", None)


def test_a_stream_ends_at_its_deadline_whatever_is_under_way():
    with open_screener() as screener:
        with open_stream(screener, CELL, 0, Support(), time.monotonic() + 0.2) as stream:
            assert makers()
            list(stream)
        assert not makers()


@pytest.mark.usefixtures("whole_rounds")
def test_a_model_that_passes_and_damages_the_process_is_the_suspect(monkeypatch):
    culprit, victim = (generate(0, number, Support()).model.SerializeToString() for number in (2, 5))
    files = dict(program._files())
    files["matrix_worker/adapters/ort.py"] += DAMAGE.format(culprit=culprit, victim=victim).encode()
    monkeypatch.setattr(program, "_files", lambda: files)
    monkeypatch.setattr(program, "code_digest", lambda: "with-damage")
    with open_screener() as screener:
        screener.screen(CELL, [RIGHT])
        with open_stream(screener, CELL, 0, Support(), count=8) as stream:
            suspects = [suspect for batch in stream for suspect in batch.suspects]
    (crash,) = [suspect for suspect in suspects if suspect.result.signal == "SIGABRT"]
    assert crash.sample.model.SerializeToString() == culprit
    assert "Model 5 crashes only in a process that has run model 2." in crash.result.detail
    assert stream.tally.models + stream.tally.unsupported == 8
