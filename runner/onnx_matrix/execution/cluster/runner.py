"""A `Runner` that spreads requests over a cluster's workers."""

import contextlib
import math
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from onnx_matrix import runtimes, scope
from onnx_matrix.cell import Cell
from onnx_matrix.errors import ClusterError, Unavailable
from onnx_matrix.execution.cluster import cluster_worker
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.capabilities import Capabilities, fittest
from onnx_matrix.execution.cluster.remote import RemoteWorker, WorkerLost
from onnx_matrix.execution.outcome import Interner, Limits, OnDone, Outcome, Request, unavailable
from onnx_matrix.log import Log
from onnx_matrix.reasons import Reason

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_CENSUS_SECONDS = 0.5
_MAX_JOBS_PER_ENVIRONMENT = 100
_MAX_WORKERS = 512
# A request that was on this many workers as they died may be what kills them.
_MAX_LOSSES = 3


class _Requests:
    """The requests of one `run_many`: those that wait, by their environment, and the outcomes so far."""

    def __init__(self, requests: Sequence[Request], on_done: OnDone | None) -> None:
        self.all = requests
        self.outcomes: dict[int, Outcome] = {}
        self.waiting: dict[Cell, deque[int]] = defaultdict(deque)
        self._on_done = on_done
        self._interner = Interner()
        self._losses: Counter[int] = Counter()
        for index in range(len(requests)):
            self._enqueue(index)

    def finish(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = self._interner.intern(outcome)
        if self._on_done:
            self._on_done(index, outcome)

    def retry(self, index: int) -> None:
        """Queue a request again whose worker was lost, unless that has happened too often."""
        self._losses[index] += 1
        if self._losses[index] < _MAX_LOSSES:
            self._enqueue(index)
        else:
            cause = Unavailable(Reason.WORKER_DIED, f"{_MAX_LOSSES} workers died on it.")
            self.finish(index, unavailable(cause))

    def _enqueue(self, index: int) -> None:
        self.waiting[_environment_of(self.all[index].cell)].append(index)


class _Assignment(NamedTuple):
    """The requests that one worker is running."""

    address: str
    indices: list[int]


_Running = dict[Future[list[Outcome]], _Assignment]


class ClusterRunner:
    def __init__(self, access: Access, limits: Limits, log: Log) -> None:
        access.check()
        from distributed import Client

        self._url = access.url
        self._limits = limits
        self._log = log
        self._token = os.urandom(8).hex()
        self._workers: dict[str, Capabilities] = {}
        self._lost: set[str] = set()
        self._census_time = 0.0
        # The workers that have had each environment, and so need not install it.
        self._homes: dict[Cell, set[str]] = defaultdict(set)
        try:
            self._client: Any = Client(  # type: ignore[no-untyped-call]
                access.url, security=access.security(), timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, RuntimeError) as error:
            raise ClusterError(
                f"No scheduler answers at {access.url}: {_system_words(error.__cause__ or error)}.",
                "Start one with `dask scheduler`, and check the address and the certificates.",
            ) from None

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        work = _Requests(requests, on_done)
        running: _Running = {}
        with ThreadPoolExecutor(_MAX_WORKERS) as threads:
            try:
                while len(work.outcomes) < len(requests):
                    self._take_census()
                    self._assign_to_idle_workers(work, running, threads)
                    for future in wait(running, _CENSUS_SECONDS, FIRST_COMPLETED).done:
                        self._collect(work, future, running.pop(future))
            except BaseException:
                self._abandon([assignment.address for assignment in running.values()])
                raise
        return [work.outcomes[index] for index in range(len(requests))]

    def compare_speed(self, request: "SpeedRequest") -> "Comparison":
        from onnx_matrix.execution.speed.records import nothing_measured

        cells = [_environment_of(side.cell) for side in (request.before, request.after)]
        for _ in range(_MAX_LOSSES):
            self._take_census()
            try:
                address = self._worker_for_both(*cells)
            except Unavailable as cause:
                return nothing_measured(request, cause.detail, "unavailable")
            if address is None:
                detail = "No one worker suits both sides, and times from two machines cannot be compared."
                return nothing_measured(request, detail)
            try:
                return self._compare_on(address, request)
            except WorkerLost as cause:
                self._lose(address, cause)
        return nothing_measured(request, f"{_MAX_LOSSES} workers died on it.", "unavailable")

    def _worker_for_both(self, before: Cell, after: Cell) -> str | None:
        """Return a worker that suits both environments, and has the least to install for them."""
        suitable = sorted(fittest(before, self._workers) & fittest(after, self._workers))
        if not suitable:
            return None
        installed = Counter([*self._homes[before], *self._homes[after]])
        address = max(suitable, key=lambda each: installed[each])
        self._homes[before].add(address)
        self._homes[after].add(address)
        return address

    def _compare_on(self, address: str, request: "SpeedRequest") -> "Comparison":
        """Wait for one worker's measurement, and meanwhile watch that it stays. Raises `WorkerLost`."""
        with ThreadPoolExecutor(1) as threads:
            future = threads.submit(scope.bound(self._remote(address).compare_speed), request, self._limits)
            try:
                while not wait([future], _CENSUS_SECONDS).done:
                    self._take_census()
            except BaseException:
                self._abandon([address])
                raise
        return future.result()

    def _assign_to_idle_workers(
        self, work: _Requests, running: _Running, threads: ThreadPoolExecutor
    ) -> None:
        fit_workers = self._place(work)
        busy = {assignment.address for assignment in running.values()}
        for address in sorted(self._workers.keys() - busy):
            indices = self._take_batch(address, fit_workers, work.waiting)
            if indices:
                batch = [work.all[index] for index in indices]
                future = threads.submit(scope.bound(self._remote(address).run), batch, self._limits)
                running[future] = _Assignment(address, indices)

    def _place(self, work: _Requests) -> dict[Cell, set[str]]:
        """Return the fittest workers for each waiting environment. Finish the requests that have none."""
        fit_workers = {}
        for cell, indices in work.waiting.items():
            if not indices:
                continue
            try:
                fit_workers[cell] = fittest(cell, self._workers)
            except Unavailable as cause:
                while indices:
                    work.finish(indices.popleft(), unavailable(cause))
        return fit_workers

    def _collect(self, work: _Requests, future: Future[list[Outcome]], assignment: _Assignment) -> None:
        """Finish the requests of a batch that has ended, or retry them if its worker was lost."""
        try:
            outcomes = future.result()
        except WorkerLost as cause:
            self._lose(assignment.address, cause)
            for index in assignment.indices:
                work.retry(index)
            return
        for index, outcome in zip(assignment.indices, outcomes, strict=True):
            work.finish(index, replace(outcome, ran=outcome.ran | {"worker": assignment.address}))

    def _remote(self, address: str) -> RemoteWorker:
        return RemoteWorker(self._client, address, self._token, lambda: address in self._workers)

    def _take_batch(
        self, address: str, fit_workers: dict[Cell, set[str]], waiting: dict[Cell, deque[int]]
    ) -> list[int]:
        """Take a worker's next requests from `waiting`: those of one environment for each of its cores."""

        def may_take(cell: Cell) -> bool:
            """Another worker's environment is taken over only if that one is gone, or has much left to do."""
            homes = self._homes[cell]
            has_a_home = bool(homes & fit_workers[cell])
            return address in homes or not has_a_home or len(waiting[cell]) > _MAX_JOBS_PER_ENVIRONMENT

        def priority(cell: Cell) -> tuple[bool, int, int]:
            """First what this worker has installed, then what few can run, then what few have."""
            return address not in self._homes[cell], len(fit_workers[cell]), len(self._homes[cell])

        suitable = [cell for cell, addresses in fit_workers.items() if address in addresses and waiting[cell]]
        fair_share = math.ceil(len(suitable) / len(self._workers))
        count = min(fair_share, self._workers[address].jobs)
        indices = []
        for cell in sorted(filter(may_take, suitable), key=priority)[:count]:
            self._homes[cell].add(address)
            for _ in range(min(_MAX_JOBS_PER_ENVIRONMENT, len(waiting[cell]))):
                indices.append(waiting[cell].popleft())
        return indices

    def _take_census(self) -> None:
        """Ask the scheduler which workers there are, unless it was asked a moment ago."""
        if time.monotonic() - self._census_time < _CENSUS_SECONDS:
            return
        try:
            if self._client.status != "running":
                raise OSError("the connection has closed")
            self._workers = self._list_workers()
            self._census_time = time.monotonic()
        except (OSError, AttributeError) as error:
            why = (
                f"no answer in {_ANSWER_SECONDS} s"
                if isinstance(error, TimeoutError)
                else _system_words(error)
            )
            raise ClusterError(
                f"Lost the scheduler at {self._url}: {why}.", "Start it, and run again."
            ) from None

    def _list_workers(self) -> dict[str, Capabilities]:
        identity = self._client.scheduler.identity
        listed = self._client.sync(identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)["workers"]
        resource = cluster_worker.RESOURCE
        addresses = {address for address, worker in listed.items() if resource in worker["resources"]}
        addresses -= self._lost
        known = {address: worker for address, worker in self._workers.items() if address in addresses}
        if new := sorted(addresses - known.keys()):
            for address, description in self._call_on(new, _ANSWER_SECONDS, cluster_worker.describe).items():
                known[address] = msgspec.json.decode(description, type=Capabilities)
        return known

    def _call_on(self, workers: list[str], seconds: float, function: object, *arguments: object) -> Any:
        """Call a function on these workers, beside their tasks. Those that fail are left out."""

        async def call() -> Any:
            return await self._client.run(function, *arguments, workers=workers, on_error="ignore")

        return self._client.sync(call, callback_timeout=seconds)

    def _lose(self, address: str, cause: WorkerLost) -> None:
        self._census_time = 0.0
        self._take_census()  # it may be the scheduler that has gone
        self._log(f"Lost the worker {address} ({cause}); its jobs go to another")
        self._lost.add(address)
        self._workers = {other: worker for other, worker in self._workers.items() if other != address}

    def _abandon(self, busy: list[str]) -> None:
        """Cancel the batches of these workers, and end the threads that wait for them."""
        self._workers = {}
        self._census_time = 0.0
        if busy and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._call_on(busy, _CONNECT_SECONDS, cluster_worker.cancel, self._token)

    def is_prepared(self, cell: Cell) -> bool:
        return bool(self._homes.get(_environment_of(cell)))

    def warm(self, cells: Sequence[Cell]) -> None:
        """Do nothing: which worker gets a cell is not known until it runs."""

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)


def _system_words(error: BaseException) -> str:
    """Return an error's message without the description of its own objects that Dask puts first."""
    return str(error).rpartition(">: ")[2] or "timed out"


def _environment_of(cell: Cell) -> Cell:
    """Return the cell without the options that only its runtime sees."""
    own = runtimes.job_options(cell)
    return replace(cell, options=tuple(option for option in cell.options if option[0] not in own))
