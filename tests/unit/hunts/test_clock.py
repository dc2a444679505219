import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.hunts import clock as clocks
from onnx_matrix.hunts.clock import Clock, TimedRunner

REQUEST = Request(Cell("ort", "1.20.1"), None)


class Slow:
    """A runner whose every job wants 20 seconds of a time that it keeps itself."""

    def __init__(self, is_installed):
        self.is_installed = is_installed
        self.now = 0.0

    def monotonic(self):
        return self.now

    def is_prepared(self, cell):
        return self.is_installed

    def run_many(self, requests, on_done=None):
        (request,) = requests
        assert not request.store
        self.now += min(20, request.timeout)
        return [Outcome("ok" if request.timeout >= 20 else "timeout")]


def timed(monkeypatch, seconds, timeout, is_installed=True):
    slow = Slow(is_installed)
    monkeypatch.setattr(clocks, "time", slow)
    clock = Clock()
    clock.start(seconds)
    return TimedRunner(slow, clock, timeout), clock


def test_a_job_that_the_end_cuts_short_is_no_hang(monkeypatch):
    runner, clock = timed(monkeypatch, seconds=15, timeout=10)
    assert runner.run_many([REQUEST])[0].state == "timeout"
    with pytest.raises(OutOfTime):
        runner.run_many([REQUEST])
    assert clock.spent == 15


def test_only_the_run_that_installs_is_left_out_of_the_time(monkeypatch):
    runner, clock = timed(monkeypatch, seconds=100, timeout=30, is_installed=False)
    runner.run_many([REQUEST])
    assert clock.spent == 0
    runner.run_many([REQUEST])
    assert clock.spent == 20
