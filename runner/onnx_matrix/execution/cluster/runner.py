"""A `Runner` that spreads requests over a cluster's workers."""

import contextlib
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import msgspec

from onnx_matrix import runtimes, scope
from onnx_matrix.cell import Cell
from onnx_matrix.errors import ClusterError, Unavailable
from onnx_matrix.execution.cluster import cluster_worker
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.capabilities import Capabilities, fittest
from onnx_matrix.execution.cluster.remote import Lost, Remote
from onnx_matrix.execution.outcome import Limits, OnDone, Outcome, Request, Sharing, unavailable
from onnx_matrix.log import Log

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_CENSUS_EVERY = 0.5
_MAX_A_CELL = 100
_MAX_WORKERS = 512
# A request that was on this many workers as they died may be what kills them.
_MAX_LOSSES = 3


class ClusterRunner:
    def __init__(self, access: Access, limits: Limits, log: Log) -> None:
        access.check()
        from distributed import Client

        self._url, self._limits, self._log = access.url, limits, log
        self._token = os.urandom(8).hex()
        self._workers: dict[str, Capabilities] = {}
        self._lost: set[str] = set()
        self._counted = 0.0
        # The workers that have had each environment, and so need not install it.
        self._homes: dict[Cell, set[str]] = defaultdict(set)
        try:
            self._client: Any = Client(  # type: ignore[no-untyped-call]
                access.url, security=access.security(), timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, RuntimeError) as error:
            raise ClusterError(
                f"No scheduler answers at {access.url}: {_cause(error.__cause__ or error)}.",
                "Start one with `dask scheduler`, and check the address and the certificates.",
            ) from None

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        waiting: dict[Cell, deque[int]] = defaultdict(deque)
        for number, request in enumerate(requests):
            waiting[_environment(request.cell)].append(number)
        running: dict[Future[list[Outcome]], tuple[str, list[int]]] = {}
        shared = Sharing()
        losses: Counter[int] = Counter()

        def finish(number: int, outcome: Outcome) -> None:
            outcomes[number] = shared(outcome)
            if on_done:
                on_done(number, outcome)

        with ThreadPoolExecutor(_MAX_WORKERS) as threads:
            try:
                while len(outcomes) < len(requests):
                    self._take_census()
                    places = {}
                    for cell in [cell for cell, numbers in waiting.items() if numbers]:
                        try:
                            places[cell] = fittest(cell, self._workers)
                        except Unavailable as cause:
                            for number in waiting.pop(cell):
                                finish(number, unavailable(cause))
                    for address in sorted(
                        self._workers.keys() - {address for address, _ in running.values()}
                    ):
                        if numbers := self._share(address, places, waiting):
                            remote = self._remote(address)
                            share = [requests[number] for number in numbers]
                            job = threads.submit(scope.bound(remote.run), share, self._limits)
                            running[job] = address, numbers
                    for job in wait(running, _CENSUS_EVERY, FIRST_COMPLETED).done:
                        address, numbers = running.pop(job)
                        try:
                            for number, outcome in zip(numbers, job.result(), strict=True):
                                finish(number, replace(outcome, ran=outcome.ran | {"worker": address}))
                        except Lost as cause:
                            self._lose(address, cause)
                            losses.update(numbers)
                            for number in numbers:
                                if losses[number] < _MAX_LOSSES:
                                    waiting[_environment(requests[number].cell)].append(number)
                                else:
                                    finish(
                                        number,
                                        unavailable(
                                            Unavailable("worker-died", f"{_MAX_LOSSES} workers died on it.")
                                        ),
                                    )
            except BaseException:
                self._abandon([address for address, _ in running.values()])
                raise
        return [outcomes[number] for number in range(len(requests))]

    def _remote(self, address: str) -> Remote:
        return Remote(self._client, address, self._token, lambda: address in self._workers)

    def _share(
        self, address: str, places: dict[Cell, set[str]], waiting: dict[Cell, deque[int]]
    ) -> list[int]:
        """A worker's next parcel: an environment for each of its cores, those that it has already first."""
        mine = [cell for cell, addresses in places.items() if address in addresses and waiting[cell]]
        # Another worker's environment is taken over only when it has much left to do, or that worker is gone.
        free = [
            cell
            for cell in mine
            if address in self._homes[cell]
            or not self._homes[cell] & places[cell]
            or len(waiting[cell]) > _MAX_A_CELL
        ]
        free.sort(
            key=lambda cell: (address not in self._homes[cell], len(places[cell]), len(self._homes[cell]))
        )
        fair = -(-len(mine) // len(self._workers))
        numbers = []
        for cell in free[: min(fair, self._workers[address].jobs)]:
            self._homes[cell].add(address)
            numbers += [waiting[cell].popleft() for _ in range(min(_MAX_A_CELL, len(waiting[cell])))]
        return numbers

    def _take_census(self) -> None:
        if time.monotonic() - self._counted < _CENSUS_EVERY:
            return
        try:
            if self._client.status != "running":
                raise OSError("the connection has closed")
            self._workers, self._counted = self._count(), time.monotonic()
        except (OSError, AttributeError) as error:
            why = f"no answer in {_ANSWER_SECONDS} s" if isinstance(error, TimeoutError) else _cause(error)
            raise ClusterError(
                f"Lost the scheduler at {self._url}: {why}.", "Start it, and run again."
            ) from None

    def _count(self) -> dict[str, Capabilities]:
        identity = self._client.scheduler.identity
        listed = self._client.sync(identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)["workers"]
        ours = {
            address for address, worker in listed.items() if cluster_worker.RESOURCE in worker["resources"]
        } - self._lost
        known = {address: worker for address, worker in self._workers.items() if address in ours}
        if new := sorted(ours - known.keys()):
            for address, said in self._tell(new, _ANSWER_SECONDS, cluster_worker.describe).items():
                known[address] = msgspec.json.decode(said, type=Capabilities)
        return known

    def _tell(self, workers: list[str], seconds: float, function: object, *arguments: object) -> Any:
        """Call a function on these workers, beside their tasks. Those that fail are left out."""

        async def call() -> Any:
            return await self._client.run(function, *arguments, workers=workers, on_error="ignore")

        return self._client.sync(call, callback_timeout=seconds)

    def _lose(self, address: str, cause: Lost) -> None:
        self._counted = 0.0
        self._take_census()  # it may be the scheduler that has gone
        self._log(f"Lost the worker {address} ({cause}); its jobs go to another")
        self._lost.add(address)
        self._workers = {other: worker for other, worker in self._workers.items() if other != address}

    def _abandon(self, busy: list[str]) -> None:
        self._workers, self._counted = {}, 0.0
        if busy and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._tell(busy, _CONNECT_SECONDS, cluster_worker.cancel, self._token)

    def is_prepared(self, cell: Cell) -> bool:
        return bool(self._homes.get(_environment(cell)))

    def warm(self, cells: Sequence[Cell]) -> None:
        """Which worker gets a cell is not known until it runs."""

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)


def _cause(error: BaseException) -> str:
    """Dask puts a description of its own objects before the system's words."""
    return str(error).rpartition(">: ")[2] or "timed out"


def _environment(cell: Cell) -> Cell:
    """The cell without the options that only its runtime sees."""
    own = runtimes.job_options(cell)
    return replace(cell, options=tuple(option for option in cell.options if option[0] not in own))
