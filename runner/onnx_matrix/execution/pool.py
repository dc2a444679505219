"""Environments made ready once, and started workers kept warm between requests."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path

from onnx_matrix import platforms, runtimes, scope, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import smoke_test, store
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.outcome import Outcome, Request, from_os_error
from onnx_matrix.host import host_arch
from onnx_matrix.log import Log
from onnx_matrix.packages import seals
from onnx_matrix.platforms import Environment
from onnx_matrix.processes import Stopped
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Requirements, Target

# What decides an environment: what the runtime requires, and where it is to run.
Setup = tuple[Requirements, Target]
# A whole check of an environment takes as long as a small job, so such jobs share one.
_CHECK_SECONDS = 1.0
# One for damaged packages, one for a damaged Python, and one that succeeds.
_MAX_STARTS = 3
# A worker that takes longer to spawn is having its environment mended, which its warmer need not wait for.
_SPAWN_SECONDS = 0.2


class Prepared(Record):
    environment: Environment
    key: str
    """What its outcomes are stored under."""


def setup_of(cell: Cell) -> Setup:
    return runtimes.requirements_of(cell), runtimes.target_of(cell)


def _prepared_mark(setup: Setup) -> Path:
    return storage.cache_root() / "prepared" / storage.digest(setup)


def was_prepared(cell: Cell) -> bool:
    """Whether some run has prepared the cell's environment, and its packages are still there."""
    site = storage.load_cached(_prepared_mark(setup_of(cell)), str)
    return site is not None and (not site or Path(site).exists())


def _environment_changed(environment: Environment) -> Unavailable:
    detail = f"The files of {environment.requirements.label} changed while it was running."
    return Unavailable(Reason.ENVIRONMENT_CHANGED, f"{detail} Run again: it is installed again by itself.")


def _seals_of(environment: Environment) -> list[seals.Seal]:
    return seals.covering([environment.interpreter, environment.site or "", *environment.launch.values()])


class GuardedConnection(WorkerConnection):
    """A worker whose answers count only while its environment is as it was installed."""

    def __init__(self, environment: Environment, memory: int) -> None:
        self._seals = _seals_of(environment)
        super().__init__(environment, memory)

    def is_sound(self, *, allow_recent_check: bool = False) -> bool:
        """Whether all the files are as installed. A recent whole check may serve, if allowed."""
        return all(seal.holds(within=_CHECK_SECONDS if allow_recent_check else 0) for seal in self._seals)

    def run(self, request: Request, timeout: float) -> Outcome:
        """Run the job. Raises `Unavailable` if the files changed before the job ended."""
        outcome = super().run(request, timeout)
        if not self.is_sound(allow_recent_check=outcome.state == "ok"):
            raise _environment_changed(self.environment)
        return outcome


class WorkerPool:
    def __init__(self, memory: int, max_idle: int, log: Log) -> None:
        self._memory = memory
        self._max_idle = max_idle
        self._log = log
        self._lock = threading.Lock()
        self._prepared: dict[Setup, Prepared | Unavailable] = {}
        self._idle: list[tuple[str, WorkerConnection]] = []
        self._all: set[WorkerConnection] = set()
        self._warming: list[tuple[Setup, threading.Thread]] = []
        self._killed = False

    def prepare(self, setup: Setup) -> Prepared:
        """Make the environment ready, or raise `Unavailable`. A failure is remembered, not tried again."""
        if setup not in self._prepared:
            try:
                self._prepared[setup] = self._prepare_afresh(setup)
            except Unavailable as cause:
                self._prepared[setup] = cause
            except OSError as error:
                self._prepared[setup] = from_os_error(error)
        known = self._prepared[setup]
        if isinstance(known, Unavailable):
            raise known
        return known

    def _prepare_afresh(self, setup: Setup) -> Prepared:
        environment = platforms.prepare(*setup, self._log)
        mark = _prepared_mark(setup)
        site = environment.site or ""
        if storage.load_cached(mark, str) != site:
            storage.save(mark, site)
        return Prepared(environment, store.environment_key(environment))

    def forget(self) -> None:
        """Look at each environment again when it is next asked for."""
        self._prepared.clear()

    def warm(self, cell: Cell, wanted: int) -> None:
        """Start a native or Wine worker in the background, for `take`, if fewer than `wanted` are at hand.

        Its environment must be ready.
        """
        setup = setup_of(cell)
        _, target = setup
        # Any other platform has more to make ready, and to clean up should the run never start.
        is_plain = target in (Target(host_arch()), Target(host_arch(), os="windows"))
        if not is_plain or cell.build or self._at_hand(setup) >= wanted or not was_prepared(cell):
            return

        spawned = threading.Event()

        def start() -> None:
            with contextlib.suppress(Unavailable, OSError, Stopped):  # `take` meets it again, and reports it
                prepared = self.prepare(setup)
                self.give_back(prepared, self._start(prepared, cell, spawned.set))
            spawned.set()

        thread = threading.Thread(target=scope.bound(start), daemon=True)
        with self._lock:
            thread.start()
            self._warming.append((setup, thread))
        # Beside a busy caller, the thread would wait for Python's lock after each of its many system calls.
        spawned.wait(_SPAWN_SECONDS)

    def _at_hand(self, setup: Setup) -> int:
        """Count the environment's workers that are idle or being warmed."""
        prepared = self._prepared.get(setup)
        wanted_key = prepared.key if isinstance(prepared, Prepared) else None
        with self._lock:
            idle = [worker for key, worker in self._idle if key == wanted_key]
            starting = [thread for other, thread in self._warming if other == setup and thread.is_alive()]
        return len(idle) + len(starting)

    def _wait_for_warming(self, setup: Setup | None = None) -> bool:
        """Wait for one worker that was warmed, of this environment or of any. False if there is none."""
        with self._lock:
            entry = next((entry for entry in self._warming if setup in (None, entry[0])), None)
            if entry is None:
                return False
            self._warming.remove(entry)
        _, thread = entry
        thread.join()
        return True

    def finish_warming(self) -> None:
        """Wait for the workers that are starting in the background."""
        while self._wait_for_warming():
            pass

    def take(self, prepared: Prepared, cell: Cell) -> WorkerConnection:
        """Return an idle or a new worker, whose environment passed the smoke test. Raises `Unavailable`."""
        worker = self._take_idle(prepared)
        while worker is None and self._wait_for_warming(setup_of(cell)):
            worker = self._take_idle(prepared)
        if isinstance(worker, GuardedConnection) and not worker.is_sound(allow_recent_check=True):
            self.discard(worker)
            worker = None
        return worker or self._start(prepared, cell)

    def _take_idle(self, prepared: Prepared) -> WorkerConnection | None:
        with self._lock:
            for key, worker in self._idle:
                if key == prepared.key and worker.environment == prepared.environment:
                    self._idle.remove((key, worker))
                    return worker
        return None

    def _start(
        self, prepared: Prepared, cell: Cell, on_spawn: Callable[[], None] = lambda: None
    ) -> WorkerConnection:
        """Start a worker. Where the environment turns out damaged, it is installed again first."""
        for _ in range(_MAX_STARTS):
            if worker := self._start_if_sound(prepared, cell, on_spawn):
                return worker
            self._prepared.pop(setup_of(cell), None)
            # Other dependencies may have come with it, and this run's outcomes are stored under the old key.
            if self.prepare(setup_of(cell)) != prepared:
                break
        raise _environment_changed(prepared.environment)

    def _start_if_sound(
        self, prepared: Prepared, cell: Cell, on_spawn: Callable[[], None]
    ) -> WorkerConnection | None:
        """Start a worker, and return it unless it may have read a damaged file."""
        environment_seals = _seals_of(prepared.environment)
        bytecode_removed_before = [seal.bytecode_removed for seal in environment_seals]

        def files_were_whole(thorough: bool) -> bool:
            held = all(seal.holds(thorough=thorough) for seal in environment_seals)
            return held and bytecode_removed_before == [seal.bytecode_removed for seal in environment_seals]

        try:
            with contextlib.ExitStack() as on_failure:
                worker = GuardedConnection(prepared.environment, self._memory)
                on_failure.callback(self.discard, worker)
                with self._lock:
                    self._all.add(worker)
                if self._killed:
                    raise Stopped
                on_spawn()
                worker.greet()
                # After the import, which reads most of the files and writes their bytecode.
                if not files_were_whole(thorough=False):
                    return None
                smoke_test.require_pass(worker, prepared.key, cell)
                on_failure.pop_all()
        except Unavailable:
            # A failing disk or a power cut can alter a file and leave its times alone.
            if self._killed or files_were_whole(thorough=True):
                raise
            return None
        return worker

    def give_back(self, prepared: Prepared, worker: WorkerConnection) -> None:
        """Keep a living worker for later requests, in place of the longest idle if there are too many."""
        surplus = None
        with self._lock:
            if self._killed or not worker.alive:
                surplus = worker
            else:
                self._idle.append((prepared.key, worker))
                if len(self._idle) > self._max_idle:
                    _, surplus = self._idle.pop(0)
        if surplus:
            self.discard(surplus)

    def has_idle(self, prepared: Prepared) -> bool:
        with self._lock:
            return any(key == prepared.key for key, _ in self._idle)

    def discard(self, worker: WorkerConnection) -> None:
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
        self.finish_warming()
        with self._lock:
            idle = self._idle
            self._idle = []
        for _, worker in idle:
            worker.kill()  # all of them first, so that the system ends them side by side
        for _, worker in idle:
            self.discard(worker)
