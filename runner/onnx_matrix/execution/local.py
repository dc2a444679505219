"""A `Runner` for this machine: in parallel, with one import of the runtime for each environment."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from onnx_matrix import host, processes
from onnx_matrix.cell import Cell
from onnx_matrix.execution import program
from onnx_matrix.execution.job_runner import JobRunner
from onnx_matrix.execution.outcome import Capacity, Limits, OnDone, Outcome, Request
from onnx_matrix.execution.pool import WorkerPool, setup_of, was_prepared
from onnx_matrix.execution.scheduler import Scheduler, slots_for
from onnx_matrix.log import Log

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest

_STOP_SECONDS = 1.0


class LocalRunner:
    def __init__(
        self,
        limits: Limits | None = None,
        log: Log = lambda line: None,
        meanwhile: Callable[[], None] | None = None,
        spare: int = 0,
    ) -> None:
        """`meanwhile` is called once, when the first requests are under way.

        `spare` more idle workers are kept than usual.
        """
        self._spare = spare
        self._meanwhile = meanwhile
        self.limits = limits or Limits()
        self.jobs = self.limits.jobs or host.cores()
        self._memory = int(host.memory() * 0.9)
        self._log = log
        program.code_digest()  # once, and not by every thread at the same moment
        self.workers = self._new_pool()
        self._abort_lock = threading.Lock()
        self._schedulers: set[Scheduler] = set()
        self._job_runner = JobRunner(self.limits)

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        for request in requests:
            self._job_runner.pin_libraries(request.case)
        with self._abort_lock:
            scheduler = Scheduler(requests, self.workers, self._job_runner, self._memory)
            self._schedulers.add(scheduler)
        outcomes: dict[int, Outcome] = {}
        try:
            scheduler.start(self.jobs)
            if self._meanwhile:
                self._meanwhile()
                self._meanwhile = None
            while len(outcomes) < len(requests):
                index, outcome = scheduler.next_done()
                outcomes[index] = outcome
                if on_done:
                    on_done(index, outcome)
            scheduler.join()
        except BaseException:
            self._abort(because_of=scheduler)
            raise
        finally:
            with self._abort_lock:
                self._schedulers.discard(scheduler)
        return [outcomes[index] for index in range(len(requests))]

    def capacity(self, cell: Cell) -> Capacity:
        if cell.cuda:
            return Capacity(1, is_queued=True)
        return Capacity(self.jobs // slots_for(cell, self.jobs))

    def abort(self) -> None:
        self._abort(because_of=None)

    def compare_speed(self, request: "SpeedRequest") -> "Comparison":
        from onnx_matrix.execution.speed import sides

        return sides.measure(request, self.workers, self.limits.timeout, self._log)

    def is_prepared(self, cell: Cell) -> bool:
        return was_prepared(cell)

    def warm(self, cells: Sequence[Cell], workers: int = 1) -> None:
        one_for_each_setup = {setup_of(cell): cell for cell in cells}
        for cell in list(one_for_each_setup.values())[: self.jobs]:
            for wanted in range(1, min(workers, self.jobs) + 1):
                self.workers.warm(cell, wanted)

    def close(self) -> None:
        self.workers.close()

    def _new_pool(self) -> WorkerPool:
        return WorkerPool(self.limits.memory or self._memory, max(4, self.jobs) + self._spare, self._log)

    def _abort(self, because_of: Scheduler | None) -> None:
        """End every job and installer, and leave this runner fit for further requests."""
        with self._abort_lock:
            if because_of and because_of not in self._schedulers:
                return  # another thread has ended it, and may have started new jobs since
            schedulers = self._schedulers
            self._schedulers = set()
            for scheduler in schedulers:
                scheduler.abort()
            processes.stop_all()
            self.workers.kill()
            for scheduler in schedulers:
                scheduler.join(_STOP_SECONDS)
            self.workers.close()
            self.workers = self._new_pool()
            processes.resume()
