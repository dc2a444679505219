"""Environments made ready once, and started workers kept warm between requests."""

import contextlib
import threading
from dataclasses import dataclass
from pathlib import Path

from onnx_matrix import platforms, runtimes, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import store
from onnx_matrix.execution.conversation import Worker
from onnx_matrix.execution.proof import prove
from onnx_matrix.host import host_arch
from onnx_matrix.needs import Needs, Target
from onnx_matrix.platforms import Environment, Say
from onnx_matrix.platforms.system import Stopped

Setup = tuple[Needs, Target]


@dataclass(frozen=True)
class Prepared:
    environment: Environment
    key: str


def setup_of(cell: Cell) -> Setup:
    return runtimes.needs_of(cell), runtimes.target_of(cell)


def from_os_error(error: OSError) -> Unavailable:
    if storage.is_full(error):
        remedy = "Free some space, run `onnx-matrix cache prune`, or move ONNX_MATRIX_CACHE."
        return Unavailable("disk-full", f"The disk that holds {storage.cache_root()} is full. {remedy}")
    return Unavailable("system-error", f"The system refused: {error}.")


def _prepared_mark(setup: Setup) -> Path:
    return storage.cache_root() / "prepared" / storage.digest(setup)


def was_prepared(cell: Cell) -> bool:
    site = storage.recall(_prepared_mark(setup_of(cell)), str)
    return site is not None and (not site or Path(site).exists())


class Workers:
    def __init__(self, memory: int, most_idle: int, say: Say) -> None:
        self._memory = memory
        self._most_idle = most_idle
        self._say = say
        self._lock = threading.Lock()
        self._prepared: dict[Setup, Prepared | Unavailable] = {}
        self._idle: list[tuple[str, Worker]] = []
        self._all: set[Worker] = set()
        self._warming: dict[Setup, threading.Thread] = {}
        self._killed = False

    def prepare(self, setup: Setup) -> Prepared:
        """Raises `Unavailable`. A failure is remembered, so that a search does not try it again."""
        if setup not in self._prepared:
            try:
                environment = platforms.provide(*setup, self._say)
                self._prepared[setup] = Prepared(environment, store.environment_key(environment))
                if not _prepared_mark(setup).exists():
                    storage.save(_prepared_mark(setup), environment.site or "")
            except Unavailable as cause:
                self._prepared[setup] = cause
            except OSError as error:
                self._prepared[setup] = from_os_error(error)
        known = self._prepared[setup]
        if isinstance(known, Unavailable):
            raise known
        return known

    def forget(self) -> None:
        """Look at each environment again when it is next asked for."""
        self._prepared.clear()

    def warm(self, cell: Cell) -> None:
        """Start a native worker in the background, where its environment is ready, for `take` to find."""

        def start() -> None:
            with contextlib.suppress(Unavailable, OSError, Stopped):  # `take` meets it again, and reports it
                prepared = self.prepare(setup)
                self.give_back(prepared, self._started(prepared, cell))

        setup = setup_of(cell)
        # Any other platform has more to make ready, and to clean up should the run never start.
        if setup[1] == Target(host_arch()) and not cell.build and was_prepared(cell):
            if earlier := self._warming.get(setup):
                earlier.join()
            storage.scratch()  # made here, so that two threads do not each make one
            self._warming[setup] = threading.Thread(target=start, daemon=True)
            self._warming[setup].start()

    def take(self, prepared: Prepared, cell: Cell) -> Worker:
        """A worker that has loaded its runtime in a proven environment. Raises `Unavailable`."""
        worker = self._take_idle(prepared)
        if worker is None and (warming := self._warming.pop(setup_of(cell), None)):
            warming.join()
            worker = self._take_idle(prepared)
        return worker or self._started(prepared, cell)

    def _take_idle(self, prepared: Prepared) -> Worker | None:
        with self._lock:
            for entry in self._idle:
                if entry[0] == prepared.key and entry[1].environment == prepared.environment:
                    self._idle.remove(entry)
                    return entry[1]
        return None

    def _started(self, prepared: Prepared, cell: Cell) -> Worker:
        worker = Worker(prepared.environment, self._memory)
        with self._lock:
            self._all.add(worker)
        try:
            if self._killed:
                raise Stopped
            worker.greet()
            prove(worker, prepared.key, cell)
        except BaseException:
            self.discard(worker)
            raise
        return worker

    def give_back(self, prepared: Prepared, worker: Worker) -> None:
        with self._lock:
            self._idle.append((prepared.key, worker))
            surplus = self._idle.pop(0)[1] if len(self._idle) > self._most_idle else None
        if surplus:
            self.discard(surplus)

    def has_idle(self, prepared: Prepared) -> bool:
        with self._lock:
            return any(key == prepared.key for key, _ in self._idle)

    def discard(self, worker: Worker) -> None:
        with self._lock:
            self._all.discard(worker)
        if worker.alive:
            worker.close()

    def kill(self) -> None:
        """End every worker now, busy or not."""
        with self._lock:
            self._killed = True
            running = list(self._all)
        for worker in running:
            worker.kill()

    def close(self) -> None:
        if self._warming:
            self.kill()
        while self._warming:
            self._warming.popitem()[1].join()
        with self._lock:
            idle, self._idle = self._idle, []
        for _, worker in idle:
            self.discard(worker)
