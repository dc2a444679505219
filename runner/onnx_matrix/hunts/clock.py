"""A hunt's time, and the runner that keeps its confirmations within it."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from onnx_matrix import scope
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.errors import MatrixError
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.execution.outcome import Capacity, OnDone
from onnx_matrix.processes import Stopped

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest

_POLL_SECONDS = 0.2


class Clock:
    """It has no end until it runs."""

    def __init__(self) -> None:
        self.seconds = math.inf
        self._start: float | None = None

    @property
    def spent(self) -> float:
        return 0.0 if self._start is None else time.monotonic() - self._start

    @property
    def is_over(self) -> bool:
        return self.spent >= self.seconds

    def check(self) -> None:
        if self.is_over:
            raise OutOfTime

    @contextlib.contextmanager
    def running(self, seconds: float, abort: Callable[[], None]) -> Iterator[None]:
        """Run a block for this long at most. Then `abort` ends its jobs and installs, and so the block."""
        self.seconds = seconds
        self._start = time.monotonic()
        has_ended = threading.Event()

        def watch() -> None:
            while not has_ended.wait(_POLL_SECONDS):
                if self.is_over:
                    abort()

        watcher = threading.Thread(target=scope.bound(watch), daemon=True)
        watcher.start()
        try:
            yield
        except (OutOfTime, Stopped, MatrixError):
            if not self.is_over:
                raise
        finally:
            has_ended.set()
            watcher.join()


class TimedRunner:
    """Runs requests without storing their outcomes, and raises `OutOfTime` once the clock has run out."""

    def __init__(self, runner: Runner, clock: Clock, timeout: float) -> None:
        self.timeout = timeout
        self._runner = runner
        self._clock = clock

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        self._clock.check()
        limited = []
        for request in requests:
            timeout = min(request.timeout or self.timeout, self.timeout)
            limited.append(replace(request, store=False, timeout=timeout))
        outcomes = self._runner.run_many(limited, on_done)
        self._clock.check()  # a job that the end cut short must not pass for a crash
        return outcomes

    def capacity(self, cell: Cell) -> Capacity:
        return self._runner.capacity(cell)

    def abort(self) -> None:
        self._runner.abort()

    def compare_speed(self, request: "SpeedRequest") -> "Comparison":
        return self._runner.compare_speed(request)

    def is_prepared(self, cell: Cell) -> bool:
        return self._runner.is_prepared(cell)

    def warm(self, cells: Sequence[Cell], workers: int = 1) -> None:
        """Do nothing: screening keeps the cell's workers warm, and more would only take its cores."""

    def close(self) -> None:
        self._runner.close()
