"""A `Runner` that spreads requests over a cluster's workers."""

import contextlib
import math
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from onnx_matrix import scope
from onnx_matrix.cell import Cell
from onnx_matrix.errors import ClusterError, Unavailable
from onnx_matrix.execution.cluster import cluster_worker
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.backlog import MAX_LOSSES, Backlog, environment_of
from onnx_matrix.execution.cluster.capabilities import Capabilities, fittest
from onnx_matrix.execution.cluster.remote import RemoteWorker, WorkerLost
from onnx_matrix.execution.outcome import Capacity, Limits, OnDone, Outcome, Request, unavailable
from onnx_matrix.log import Log
from onnx_matrix.processes import Stopped

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_CENSUS_SECONDS = 0.5
_MAX_JOBS_PER_ENVIRONMENT = 100
_MAX_WORKERS = 512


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
        self._lock = threading.RLock()  # for several threads in `run_many`
        self._assignments: Counter[str] = Counter()  # how many each worker has, from all of them
        self._aborts = 0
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
        work = Backlog(requests, on_done)
        running: _Running = {}
        aborts_before = self._aborts
        with ThreadPoolExecutor(_MAX_WORKERS) as threads:
            try:
                while len(work.outcomes) < len(requests):
                    with self._lock:
                        self._take_census()
                        self._assign_to_idle_workers(work, running, threads)
                    done = wait(running, _CENSUS_SECONDS, FIRST_COMPLETED).done
                    if self._aborts != aborts_before:
                        raise Stopped
                    for future in done:
                        self._collect(work, future, running.pop(future))
            except BaseException:
                if self._aborts == aborts_before:
                    self.abort()
                raise
        return [work.outcomes[index] for index in range(len(requests))]

    def capacity(self, cell: Cell) -> Capacity:
        with self._lock:
            self._take_census()
            workers = self._workers
        try:
            jobs = [workers[address].jobs for address in fittest(environment_of(cell), workers)]
        except Unavailable:  # running a request reports it
            jobs = [1]
        return Capacity(1 if cell.cuda else max(jobs), len(jobs), is_queued=True)

    def abort(self) -> None:
        self._abandon([address for address, count in self._assignments.copy().items() if count])

    def compare_speed(self, request: "SpeedRequest") -> "Comparison":
        from onnx_matrix.execution.speed.records import nothing_measured

        cells = [environment_of(side.cell) for side in (request.before, request.after)]
        for _ in range(MAX_LOSSES):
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
        return nothing_measured(request, f"{MAX_LOSSES} workers died on it.", "unavailable")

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

    def _assign_to_idle_workers(self, work: Backlog, running: _Running, threads: ThreadPoolExecutor) -> None:
        fit_workers = self._place(work)
        busy = {assignment.address for assignment in running.values()}
        idle = sorted(self._workers.keys() - busy, key=lambda address: (self._assignments[address], address))
        for address in idle:
            indices = self._take_batch(address, fit_workers, work)
            if indices:
                batch = [work.all[index] for index in indices]
                self._assignments[address] += 1
                future = threads.submit(scope.bound(self._run_on), address, self._remote(address), batch)
                running[future] = _Assignment(address, indices)

    def _run_on(self, address: str, worker: RemoteWorker, requests: list[Request]) -> list[Outcome]:
        try:
            return worker.run(requests, self._limits)
        finally:
            with self._lock:
                self._assignments[address] -= 1

    def _place(self, work: Backlog) -> dict[Cell, set[str]]:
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

    def _collect(self, work: Backlog, future: Future[list[Outcome]], assignment: _Assignment) -> None:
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
        aborts_before = self._aborts

        def is_wanted() -> bool:
            return self._aborts == aborts_before and address in self._workers

        return RemoteWorker(self._client, address, self._token, is_wanted)

    def _take_batch(self, address: str, fit_workers: dict[Cell, set[str]], work: Backlog) -> list[int]:
        """Take a worker's next requests from `work`: those of one environment for each of its cores."""
        waiting = work.waiting

        def has_packs(cell: Cell) -> bool:
            """Whether its next request is for many models, and so is work enough for a core."""
            return work.all[waiting[cell][0]].kind == "batch"

        def may_take(cell: Cell) -> bool:
            """Another worker's environment is taken over only if that one is gone, or has much left to do."""
            homes = self._homes[cell]
            has_a_home = bool(homes & fit_workers[cell])
            has_much_left = has_packs(cell) or len(waiting[cell]) > _MAX_JOBS_PER_ENVIRONMENT
            return address in homes or not has_a_home or has_much_left

        def priority(cell: Cell) -> tuple[bool, int, int]:
            """First what this worker has installed, then what few can run, then what few have."""
            return address not in self._homes[cell], len(fit_workers[cell]), len(self._homes[cell])

        suitable = [cell for cell, addresses in fit_workers.items() if address in addresses and waiting[cell]]
        fair_share = math.ceil(len(suitable) / len(self._workers))
        count = min(fair_share, self._workers[address].jobs)
        indices = []
        for cell in sorted(filter(may_take, suitable), key=priority)[:count]:
            self._homes[cell].add(address)
            most = self._workers[address].jobs if has_packs(cell) else _MAX_JOBS_PER_ENVIRONMENT
            for _ in range(min(most, len(waiting[cell]))):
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
        with self._lock:
            self._census_time = 0.0
            self._take_census()  # it may be the scheduler that has gone
            self._log(f"Lost the worker {address} ({cause}); its jobs go to another")
            self._lost.add(address)
            self._workers = {other: worker for other, worker in self._workers.items() if other != address}

    def _abandon(self, busy: list[str]) -> None:
        """Cancel the batches of these workers, and end the threads that wait for them."""
        self._aborts += 1
        self._census_time = 0.0
        if busy and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._call_on(busy, _CONNECT_SECONDS, cluster_worker.cancel, self._token)

    def is_prepared(self, cell: Cell) -> bool:
        return bool(self._homes.get(environment_of(cell)))

    def warm(self, cells: Sequence[Cell], workers: int = 1) -> None:
        """Do nothing: which worker gets a cell is not known until it runs."""

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)


def _system_words(error: BaseException) -> str:
    """Return an error's message without the description of its own objects that Dask puts first."""
    return str(error).rpartition(">: ")[2] or "timed out"
