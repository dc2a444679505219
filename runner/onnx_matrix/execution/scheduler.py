"""Spreads one list of requests over this machine's cores and memory.

Some threads prepare the environments, and each ready one becomes a lane of waiting requests. The other
threads each pick a lane, take a worker for it from the pool, and run its requests until none is left.
"""

import contextlib
import math
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from onnx_matrix import host, scope
from onnx_matrix.cell import Cell
from onnx_matrix.errors import OwnFault, Unavailable
from onnx_matrix.execution.job_runner import JobRunner
from onnx_matrix.execution.outcome import Interner, Outcome, Request, unavailable
from onnx_matrix.execution.pool import Prepared, Setup, WorkerPool, setup_of
from onnx_matrix.processes import Stopped
from onnx_matrix.runtimes import threads
from onnx_matrix.values import byte_size

_INSTALLS_AT_ONCE = 4
_WORKER_MEMORY = 200 << 20
_MIN_START_SECONDS = 0.1
# For Wine, and for WebAssembly, which each worker compiles.
_MIN_SLOW_START_SECONDS = 1.0


@dataclass
class _Lane:
    """The requests that are still to run in one environment, by their index."""

    prepared: Prepared
    waiting: deque[int]
    threads: int = 0
    finished: int = 0
    busy_since: float | None = None
    start_seconds: float = 0.0

    def is_worth_joining(self) -> bool:
        """Whether the work that is left repays another worker's import of the runtime."""
        if self.busy_since is None or self.prepared.environment.target.cuda:
            return False
        seconds_per_job = (time.monotonic() - self.busy_since) / (self.finished + 1)
        return len(self.waiting) * seconds_per_job > 2 * self.start_seconds


class Scheduler:
    def __init__(
        self, requests: Sequence[Request], pool: WorkerPool, job_runner: JobRunner, memory: int
    ) -> None:
        self._requests = requests
        self._pool = pool
        self._job_runner = job_runner
        self._interner = Interner()
        self._done: queue.SimpleQueue[tuple[int, Outcome] | BaseException] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._unprepared = deque(_group_by_setup(requests).items())
        # This guards what follows it.
        self._changed = threading.Condition()
        self._lanes: list[_Lane] = []
        self._lanes_to_come = len(self._unprepared)
        self._free_memory = memory
        self._slots = 1
        self._used_slots = 0
        self._stopped = False

    def start(self, jobs: int) -> None:
        """Start the threads, which run up to `jobs` requests at once."""
        self._slots = jobs
        for _ in range(min(_INSTALLS_AT_ONCE, len(self._unprepared))):
            self._start_thread(self._prepare_lanes)
        for _ in range(min(jobs, len(self._requests))):
            self._start_thread(self._serve_lanes)

    def next_done(self) -> tuple[int, Outcome]:
        """Wait for a request to end, and return its index and outcome. Raises what a thread raised."""
        while True:
            working = any(thread.is_alive() for thread in self._threads)
            try:
                done = self._done.get(timeout=0.5)  # a wait with no limit cannot be interrupted on Windows
            except queue.Empty:
                if working:
                    continue
                raise OwnFault("onnx-matrix lost track of a job.", "Please report it.") from None
            if isinstance(done, BaseException):
                raise done
            return done

    def stop(self) -> None:
        """Start no further job."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def abort(self) -> None:
        """Stop, and have `next_done` raise `Stopped` before it tells of any job that is ended meanwhile."""
        self._done.put(Stopped())
        self.stop()

    def join(self, seconds: float | None = None) -> None:
        """Stop, and wait for the threads to end, for at most `seconds` in all."""
        self.stop()
        began = time.monotonic()
        for thread in self._threads:
            if seconds is None:
                thread.join()
            else:
                thread.join(max(0, began + seconds - time.monotonic()))

    def _start_thread(self, task: Callable[[], None]) -> None:
        def run_task() -> None:
            try:
                task()
            except BaseException as error:
                self._done.put(error)

        thread = threading.Thread(target=scope.bound(run_task), daemon=True)
        thread.start()
        self._threads.append(thread)  # only now, since another thread may join it at any moment

    def _finish(self, index: int, outcome: Outcome) -> None:
        self._done.put((index, self._interner.intern(outcome)))

    def _prepare_lanes(self) -> None:
        while not self._stopped:
            try:
                setup, indices = self._unprepared.popleft()
            except IndexError:
                return
            lane = self._prepare_lane(setup, indices)
            with self._changed:
                if lane:
                    self._lanes.append(lane)
                self._lanes_to_come -= 1
                self._changed.notify_all()

    def _prepare_lane(self, setup: Setup, indices: list[int]) -> _Lane | None:
        """Prepare an environment, finish the requests that need no run, and return a lane of the rest."""
        try:
            prepared = self._pool.prepare(setup)
        except Unavailable as cause:
            for index in indices:
                self._finish(index, unavailable(cause))
            return None
        waiting: deque[int] = deque()
        for index in indices:
            if stored := self._job_runner.load_cached(prepared, self._requests[index]):
                self._finish(index, stored)
            else:
                waiting.append(index)
        return _Lane(prepared, waiting) if waiting else None

    def _serve_lanes(self) -> None:
        while lane := self._enter_lane():
            try:
                self._drain(lane)
            except (Unavailable, OSError) as error:
                while (index := self._pop(lane)) is not None:
                    self._finish(index, unavailable(error))
            with self._changed:
                lane.threads -= 1

    def _enter_lane(self) -> _Lane | None:
        """Wait for a lane that could use this thread. Return None once there will be none."""
        with self._changed:
            while not self._stopped:
                self._lanes = [lane for lane in self._lanes if lane.waiting]
                if not self._lanes and not self._lanes_to_come:
                    break
                if lane := self._choose_lane():
                    lane.threads += 1
                    return lane
                self._changed.wait(0.05)
        return None

    def _choose_lane(self) -> _Lane | None:
        for lane in self._lanes:
            if not lane.threads:
                return lane
        for lane in self._lanes:
            if lane.is_worth_joining() or self._pool.has_idle(lane.prepared):
                return lane
        return None

    def _pop(self, lane: _Lane) -> int | None:
        with self._changed:
            return lane.waiting.popleft() if lane.waiting and not self._stopped else None

    def _drain(self, lane: _Lane) -> None:
        """Run the lane's requests on one worker, until none is left or the worker dies."""
        with self._changed:
            if not lane.waiting:
                return
            cell = self._requests[lane.waiting[0]].cell
        began = time.monotonic()
        worker = self._pool.take(lane.prepared, cell)
        if lane.busy_since is None:
            now = time.monotonic()
            # A worker that was warmed was quick to take, and another would not be.
            environment = lane.prepared.environment
            is_slow = environment.via == "wine" or environment.requirements.source == "npm"
            lane.start_seconds = max(_MIN_SLOW_START_SECONDS if is_slow else _MIN_START_SECONDS, now - began)
            lane.busy_since = now
        while worker.alive and (index := self._pop(lane)) is not None:
            request = self._requests[index]
            with self._reserve(request):
                outcome = self._job_runner.run(worker, lane.prepared, request)
            self._finish(index, outcome)
            lane.finished += 1
        self._pool.give_back(lane.prepared, worker)

    @contextlib.contextmanager
    def _reserve(self, request: Request) -> Iterator[None]:
        """Wait until the job is likely to fit beside the others. One alone always starts."""
        size = _likely_memory(request)
        slots = slots_for(request.cell, self._slots)

        def may_start() -> bool:
            fits = size <= self._free_memory and self._used_slots + slots <= self._slots
            return fits or not self._used_slots or self._stopped

        with self._changed:
            self._changed.wait_for(may_start)
            self._free_memory -= size
            self._used_slots += slots
        try:
            yield
        finally:
            with self._changed:
                self._free_memory += size
                self._used_slots -= slots
                self._changed.notify_all()


def _group_by_setup(requests: Sequence[Request]) -> dict[Setup, list[int]]:
    """Return the indices of the requests that share each environment."""
    by_cell: dict[Cell, list[int]] = defaultdict(list)  # first, since `setup_of` is slow for every request
    for index, request in enumerate(requests):
        by_cell[request.cell].append(index)
    by_setup: dict[Setup, list[int]] = defaultdict(list)
    for cell, indices in by_cell.items():
        by_setup[setup_of(cell)] += indices
    return by_setup


def slots_for(cell: Cell, slots: int) -> int:
    """Return how many of the jobs that may run at once a job on this cell counts as.

    Threads that wait for a core take turns, which hides a race, so each is left a core of its own.
    """
    asked = threads.asked_of(cell)
    if asked == 1:
        return 1
    if asked == threads.OWN_CHOICE:
        return slots
    return min(slots, math.ceil(slots * asked / host.cores()))


def _likely_memory(request: Request) -> int:
    case = request.case
    sizes = [byte_size(data_set.inputs, data_set.expected or {}) for data_set in case.data_sets]
    return _WORKER_MEMORY + 3 * (case.model.size + max(sizes, default=0))
