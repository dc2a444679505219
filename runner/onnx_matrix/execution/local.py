"""Running requests on this machine, in parallel, with one runtime import for each environment."""

import contextlib
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onnx_matrix import processes, scope, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import OwnFault, Unavailable
from onnx_matrix.execution import integrity, program, store
from onnx_matrix.execution.connection import EMULATION_ALLOWANCE, WorkerConnection
from onnx_matrix.execution.outcome import Limits, OnDone, Outcome, Request, Sharing, unavailable
from onnx_matrix.execution.pool import Prepared, Setup, WorkerPool, from_os_error, setup_of, was_prepared
from onnx_matrix.log import Log
from onnx_matrix.values import byte_size

_INSTALLS_AT_ONCE = 4
_WORKER_MEMORY = 200 << 20
_STOP_WITHIN = 1.0
# A job whose files were touched while it ran is run again, this many times in all.
_MAX_ATTEMPTS = 3


class LocalRunner:
    def __init__(self, limits: Limits | None = None, log: Log = lambda line: None) -> None:
        self.limits = limits or Limits()
        self.jobs = self.limits.jobs or processes.cores()
        self._budget = int(processes.memory() * 0.9)
        self._log = log
        program.code_digest()  # once, and not by every thread at the same moment
        self.workers = self._new_workers()
        self.libraries: dict[tuple[str, ...], tuple[str, ...]] = {}
        """The hashes of each list of custom-operator libraries, from when it was first asked for."""

    def _new_workers(self) -> WorkerPool:
        return WorkerPool(self.limits.memory or self._budget, max(4, self.jobs), self._log)

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        batch = _Batch(self, requests, self._budget)
        outcomes: dict[int, Outcome] = {}
        try:
            batch.start()
            while len(outcomes) < len(requests):
                number, outcome = batch.next_done()
                outcomes[number] = outcome
                if on_done:
                    on_done(number, outcome)
            batch.join(None)
        except BaseException:
            batch.stop()
            processes.stop_all()
            self.workers.kill()
            batch.join(time.monotonic() + _STOP_WITHIN)
            self.workers.close()
            self.workers = self._new_workers()
            processes.resume()
            raise
        return [outcomes[number] for number in range(len(requests))]

    def is_prepared(self, cell: Cell) -> bool:
        return was_prepared(cell)

    def warm(self, cells: Sequence[Cell]) -> None:
        for cell in list({setup_of(cell): cell for cell in cells}.values())[: self.jobs]:
            self.workers.warm(cell)

    def close(self) -> None:
        self.workers.close()


@dataclass
class _Lane:
    """The requests that are still to run in one environment."""

    prepared: Prepared
    waiting: deque[int]
    threads: int = 0
    finished: int = 0
    busy_since: float | None = None
    start_cost: float = 0.0

    def worth_joining(self) -> bool:
        """A second worker pays the runtime's import again, which short jobs do not repay."""
        if self.busy_since is None or self.prepared.environment.target.cuda:
            return False
        each = (time.monotonic() - self.busy_since) / (self.finished + 1)
        return len(self.waiting) * each > 2 * self.start_cost


@dataclass
class _Batch:
    runner: LocalRunner
    requests: Sequence[Request]
    free_memory: int
    done: "queue.SimpleQueue[tuple[int, Outcome] | BaseException]" = field(default_factory=queue.SimpleQueue)

    def __post_init__(self) -> None:
        self._workers = self.runner.workers
        self._shared = Sharing()
        self._changed = threading.Condition()
        self._lanes: list[_Lane] = []
        self._threads: list[threading.Thread] = []
        self._running = 0
        self._stopped = False
        by_cell: dict[Cell, list[int]] = defaultdict(list)
        for number, request in enumerate(self.requests):
            by_cell[request.cell].append(number)
            if request.case.libraries not in self.runner.libraries:
                self.runner.libraries[request.case.libraries] = integrity.library_digests(request.case)
        groups: dict[Setup, list[int]] = defaultdict(list)
        for cell, numbers in by_cell.items():
            groups[setup_of(cell)] += numbers
        self._unprepared = deque(groups.items())
        self._preparing = len(groups)

    def start(self) -> None:
        tasks = [self._prepare_all] * min(_INSTALLS_AT_ONCE, len(self._unprepared))
        for task in tasks + [self._serve] * min(self.runner.jobs, len(self.requests)):
            self._threads.append(
                threading.Thread(target=scope.bound(self._guarded), args=(task,), daemon=True)
            )
            self._threads[-1].start()

    def next_done(self) -> tuple[int, Outcome]:
        """Raises a thread's own fault, and never waits for what no thread will bring."""
        while True:
            working = any(thread.is_alive() for thread in self._threads)
            try:
                done = self.done.get(timeout=0.5)  # a wait with no limit cannot be interrupted on Windows
            except queue.Empty:
                if working:
                    continue
                raise OwnFault("onnx-matrix lost track of a job.", "Please report it.") from None
            if isinstance(done, BaseException):
                raise done
            return done

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def join(self, deadline: float | None) -> None:
        self.stop()
        for thread in self._threads:
            thread.join(deadline and max(0, deadline - time.monotonic()))

    def _guarded(self, task: Callable[[], None]) -> None:
        try:
            task()
        except BaseException as error:
            self.done.put(error)

    def _prepare_all(self) -> None:
        while not self._stopped:
            try:
                setup, numbers = self._unprepared.popleft()
            except IndexError:
                return
            lane = self._prepare(setup, numbers)
            with self._changed:
                self._lanes += [lane] if lane else []
                self._preparing -= 1
                self._changed.notify_all()

    def _prepare(self, setup: Setup, numbers: list[int]) -> _Lane | None:
        try:
            prepared = self._workers.prepare(setup)
        except Unavailable as cause:
            for number in numbers:
                self.done.put((number, unavailable(cause)))
            return None
        waiting: deque[int] = deque()
        for number in numbers:
            if stored := self._load_cached(prepared, self.requests[number]):
                self.done.put((number, self._shared(stored)))
            else:
                waiting.append(number)
        return _Lane(prepared, waiting) if waiting else None

    def _store_path(self, prepared: Prepared, request: Request) -> Path:
        limit = self.runner.limits.memory
        # What fitted in all the memory says nothing of a limit that the user sets.
        environment = f"{prepared.key}/{limit}" if limit else prepared.key
        return store.path_for(environment, request, self.runner.libraries[request.case.libraries])

    def _timeout(self, request: Request) -> float:
        return request.timeout or self.runner.limits.timeout

    def _load_cached(self, prepared: Prepared, request: Request) -> Outcome | None:
        if request.fresh or not prepared.environment.cacheable:
            return None
        stored = store.load_cached(self._store_path(prepared, request))
        allowed = self._timeout(request) * (EMULATION_ALLOWANCE if prepared.environment.emulated else 1)
        return stored if stored and stored.seconds <= allowed else None

    def _next_lane(self) -> _Lane | None:
        with self._changed:
            while not self._stopped:
                self._lanes = [lane for lane in self._lanes if lane.waiting]
                if not self._lanes and not self._preparing:
                    break
                lane = next((lane for lane in self._lanes if not lane.threads), None) or next(
                    (
                        lane
                        for lane in self._lanes
                        if lane.worth_joining() or self._workers.has_idle(lane.prepared)
                    ),
                    None,
                )
                if lane:
                    lane.threads += 1
                    return lane
                self._changed.wait(0.05)
        return None

    def _serve(self) -> None:
        while lane := self._next_lane():
            try:
                self._drain(lane)
            except (Unavailable, OSError) as error:
                while (number := self._pop(lane)) is not None:
                    self.done.put((number, _not_had(error)))
            with self._changed:
                lane.threads -= 1

    def _pop(self, lane: _Lane) -> int | None:
        with self._changed:
            return lane.waiting.popleft() if lane.waiting and not self._stopped else None

    def _drain(self, lane: _Lane) -> None:
        with self._changed:
            if not lane.waiting:
                return
            cell = self.requests[lane.waiting[0]].cell
        began = time.monotonic()
        worker = self._workers.take(lane.prepared, cell)
        if lane.busy_since is None:
            lane.busy_since, lane.start_cost = time.monotonic(), max(0.1, time.monotonic() - began)
        while worker.alive and (number := self._pop(lane)) is not None:
            self.done.put((number, self._shared(self._run(worker, lane.prepared, self.requests[number]))))
            lane.finished += 1
        if worker.alive and self._workers is self.runner.workers:
            self._workers.give_back(lane.prepared, worker)
        else:
            self._workers.discard(worker)

    def _run(self, worker: WorkerConnection, prepared: Prepared, request: Request) -> Outcome:
        """Every request that is taken from its lane gets an outcome."""
        gpu = storage.locked("gpu") if request.cell.cuda else contextlib.nullcontext()
        try:
            with self._memory_for(request), gpu:
                outcome = self._run_on_intact_files(worker, request)
        except (Unavailable, OSError) as error:
            with contextlib.suppress(Unavailable, OSError):
                worker.close()  # it may be in the middle of a message
            return _not_had(error)
        if request.keep and prepared.environment.cacheable:
            store.keep(self._store_path(prepared, request), request, outcome)
        return outcome

    def _run_on_intact_files(self, worker: WorkerConnection, request: Request) -> Outcome:
        """Run the job, and make sure that it read the very files that its outcome will stand for."""
        case = request.case
        libraries = self.runner.libraries[case.libraries]
        try:
            for _ in range(_MAX_ATTEMPTS):
                before = integrity.stamps(case)
                integrity.check(case, libraries)
                outcome = worker.run(request, self._timeout(request))
                integrity.check(case, libraries)
                if integrity.stamps(case) == before:
                    return outcome
                if not worker.alive:
                    break
                worker.forget_sent_files()
            raise integrity.model_changed(case)
        except integrity.Changed as cause:
            worker.forget_sent_files()
            return unavailable(cause)

    @contextlib.contextmanager
    def _memory_for(self, request: Request) -> Iterator[None]:
        """Wait until the job is likely to fit beside the others. One alone always starts."""
        case = request.case
        tensors = max((byte_size(data.inputs, data.expected or {}) for data in case.data_sets), default=0)
        need = _WORKER_MEMORY + 3 * (case.model.size + tensors)
        with self._changed:
            self._changed.wait_for(lambda: need <= self.free_memory or not self._running or self._stopped)
            self.free_memory -= need
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self.free_memory += need
                self._running -= 1
                self._changed.notify_all()


def _not_had(error: Unavailable | OSError) -> Outcome:
    return unavailable(error if isinstance(error, Unavailable) else from_os_error(error))
