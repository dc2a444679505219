import threading

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.errors import SystemRefused
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.hunts.clock import Clock, TimedRunner
from onnx_matrix.processes import Stopped

REQUEST = Request(Cell("ort", "1.20.1"), None)


def test_the_end_of_the_time_aborts_a_job_that_would_never_end():
    was_aborted = threading.Event()
    with Clock().running(0.01, was_aborted.set):
        assert was_aborted.wait(60)
        raise Stopped


def test_an_error_before_the_end_is_not_taken_for_it():
    with pytest.raises(SystemRefused), Clock().running(600, pytest.fail):
        raise SystemRefused("The disk is full.")


def test_a_job_that_the_end_cuts_short_gives_no_outcome():
    clock = Clock()

    class Killed:
        def run_many(self, requests, on_done):
            assert [(request.store, request.timeout) for request in requests] == [(False, 10)]
            clock.seconds = 0
            return [Outcome("crash")]

    with pytest.raises(OutOfTime):
        TimedRunner(Killed(), clock, 10).run_many([REQUEST])
