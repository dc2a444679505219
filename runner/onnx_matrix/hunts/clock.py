"""A hunt's time, and the runner that keeps its confirmations within it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.execution.outcome import Capacity, OnDone
from onnx_matrix.execution.pool import Setup, setup_of

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest


class Clock:
    """It has no end until it is started."""

    def __init__(self) -> None:
        self.seconds = math.inf
        self._start: float | None = None

    def start(self, seconds: float) -> None:
        self.seconds = seconds
        self._start = time.monotonic()

    def put_back(self, seconds: float) -> None:
        """Leave this many of the seconds that have passed out of the count."""
        if self._start is not None:
            self._start += seconds

    @property
    def spent(self) -> float:
        return 0.0 if self._start is None else time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime


class TimedRunner:
    """Runs requests without storing their outcomes, and raises `OutOfTime` once the clock has run out."""

    def __init__(self, runner: Runner, clock: Clock, timeout: float) -> None:
        self.timeout = timeout
        self._runner = runner
        self._clock = clock
        self._used: set[Setup] = set()

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        self._clock.check()
        limit = min(self.timeout, self._clock.left)
        limited = []
        for request in requests:
            limited.append(replace(request, store=False, timeout=min(request.timeout or limit, limit)))
        must_install = any(self._is_new(request.cell) for request in requests)
        self._used.update(setup_of(request.cell) for request in requests)
        began = time.monotonic()
        outcomes = self._runner.run_many(limited, on_done)
        if must_install:
            self._clock.put_back(time.monotonic() - began)
        # A job that the end of the hunt cut short must not pass for a hang.
        if limit < self.timeout and any(outcome.state == "timeout" for outcome in outcomes):
            raise OutOfTime
        return outcomes

    def _is_new(self, cell: Cell) -> bool:
        return setup_of(cell) not in self._used and not self._runner.is_prepared(cell)

    def capacity(self, cell: Cell) -> Capacity:
        return self._runner.capacity(cell)

    def abort(self) -> None:
        self._runner.abort()

    def compare_speed(self, request: "SpeedRequest") -> "Comparison":
        return self._runner.compare_speed(request)

    def is_prepared(self, cell: Cell) -> bool:
        return self._runner.is_prepared(cell)

    def warm(self, cells: Sequence[Cell]) -> None:
        """Do nothing: screening keeps the cell's workers warm, and more would only take its cores."""

    def close(self) -> None:
        self._runner.close()
