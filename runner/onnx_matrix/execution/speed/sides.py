"""A measurement on this machine, with a live worker for each side."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import integrity
from onnx_matrix.execution.connection import WorkerConnection
from onnx_matrix.execution.outcome import Outcome, Request, unavailable
from onnx_matrix.execution.pool import Prepared, WorkerPool, setup_of
from onnx_matrix.execution.speed import data_sets, ratios, rounds
from onnx_matrix.execution.speed.records import Comparison, SpeedRequest, nothing_measured
from onnx_matrix.execution.speed.rounds import Reading
from onnx_matrix.log import Log
from onnx_matrix.runtimes import threads
from onnx_matrix.worker.protocol import Times


class _SideFailed(Exception):
    def __init__(self, cell: Cell, outcome: Outcome) -> None:
        self.state = outcome.state
        self.detail = f"{cell} failed while it was timed. {outcome.detail}"
        if outcome.state == "timeout":
            self.detail += " Raise --timeout."


def measure(request: SpeedRequest, pool: WorkerPool, timeout: float, log: Log) -> Comparison:
    """Compare the two sides. The caller must have no job running. A failure is a comparison too."""
    sides = (request.before, request.after)
    if any(side.cell.webgpu for side in sides):
        return nothing_measured(request, "A browser's runs are not timed.")
    try:
        prepared = [pool.prepare(setup_of(side.cell)) for side in sides]
        if why := _why_incomparable(sides, prepared):
            return nothing_measured(request, why)
        pool.finish_warming()
        with _alone(sides, log), _unchanged_files(sides), contextlib.ExitStack() as stack:
            workers = [
                stack.enter_context(_worker(pool, *each)) for each in zip(prepared, sides, strict=True)
            ]
            return _compare(request, workers, timeout)
    except (Unavailable, OSError) as error:
        return nothing_measured(request, unavailable(error).detail, "unavailable")
    except _SideFailed as failure:
        return nothing_measured(request, failure.detail, failure.state)


def _why_incomparable(sides: Sequence[Request], prepared: Sequence[Prepared]) -> str:
    for side, each in zip(sides, prepared, strict=True):
        if each.environment.via == "wine":
            return f"{side.cell} runs under Wine, and a time there says nothing of Windows."
        if each.environment.emulated:
            return f"{side.cell} is emulated, and a time under an emulator says nothing of real hardware."
    if len({each.environment.via for each in prepared}) > 1:
        return "Only one side runs in a container, whose engine may be on another machine or a virtual one."
    return ""


def _compare(request: SpeedRequest, workers: Sequence[WorkerConnection], timeout: float) -> Comparison:
    if request.before.case.has_steps:
        request = _with_ends_of_rollout(request, workers[0], timeout)
    sides = (request.before, request.after)
    chosen = data_sets.to_time(request.before.case)
    needs_one_core = all(threads.asked_of(side.cell) == 1 and not side.cell.cuda for side in sides)
    live = []
    for side, worker in zip(sides, workers, strict=True):
        case = replace(side.case, data_sets=tuple(side.case.data_sets[index] for index in chosen))
        live.append(_LiveSide(worker, Request(side.cell, case, kind="timed"), timeout, needs_one_core))
    names = [request.before.case.data_sets[index].name for index in chosen]
    if len(request.before.case.data_sets) == 1:
        names = [""]  # reports name a data set only to tell it from others
    return rounds.compare(live[0], live[1], names, request.limits, timeout)


def _with_ends_of_rollout(request: SpeedRequest, worker: WorkerConnection, timeout: float) -> SpeedRequest:
    """Return the request for a rollout's first and last step, on the state that the first side has there."""
    from onnx_matrix.cases.rollouts import wholes

    before = request.before
    outcome = worker.run(Request(before.cell, before.case), timeout)
    if outcome.state != "ok":
        raise _SideFailed(before.cell, outcome)
    ends = (0, len(outcome.outputs) - 1)
    sides = []
    for side in (before, request.after):
        case = wholes.on_their_own(side.case, ends, outcome.outputs, storage.cached_blobs())
        sides.append(replace(side, case=case))
    return replace(request, before=sides[0], after=sides[1])


@contextlib.contextmanager
def _alone(sides: Sequence[Request], log: Log) -> Iterator[None]:
    """Wait for any other command's measurement, and for its job on the GPU if that is needed."""
    with contextlib.ExitStack() as locks:
        locks.enter_context(
            storage.locked("speed", lambda: log("Waiting for another command's timing to end"))
        )
        if any(side.cell.cuda for side in sides):
            locks.enter_context(storage.locked("gpu", lambda: log("Waiting for another command's GPU job")))
        yield


@contextlib.contextmanager
def _unchanged_files(sides: Sequence[Request]) -> Iterator[None]:
    """Raise `Unavailable` unless the cases' files are what they were made from, all through the block."""
    stamps = [integrity.stamps(side.case) for side in sides]
    yield
    for side, before in zip(sides, stamps, strict=True):
        integrity.check_inputs(side.case)
        if not integrity.is_unchanged(side.case.model) or integrity.stamps(side.case) != before:
            raise integrity.model_changed(side.case)


@contextlib.contextmanager
def _worker(pool: WorkerPool, prepared: Prepared, side: Request) -> Iterator[WorkerConnection]:
    worker = pool.take(prepared, side.cell)
    try:
        yield worker
    except BaseException:
        pool.discard(worker)  # it may be in the middle of a job
        raise
    pool.give_back(prepared, worker)


class _LiveSide:
    """Where one core is enough, both sides use the same one in a round, and waiting for it does not count.

    Two cores of one machine can differ by half. With more threads, a wait can be the runtime's own doing.
    """

    def __init__(
        self, worker: WorkerConnection, request: Request, timeout: float, needs_one_core: bool
    ) -> None:
        self._worker = worker
        self._request = request
        self._timeout = timeout
        self._needs_one_core = needs_one_core
        self._round = 0

    def open(self) -> Reading:
        self._round += 1
        core = (str(self._round // 2),) if self._needs_one_core else ()
        return self._reading(self._worker.start_timed(replace(self._request, arguments=core), self._timeout))

    def burst(self, data_set: int, seconds: float) -> Reading:
        answer = self._worker.steer({"kind": "turn", "data_set": data_set, "seconds": seconds}, self._timeout)
        return self._reading(answer)

    def close(self) -> None:
        outcome = self._worker.steer({"kind": "stop"}, self._timeout)
        assert isinstance(outcome, Outcome)
        if outcome.state != "ok":
            raise _SideFailed(self._request.cell, outcome)

    def _reading(self, answer: Times | Outcome) -> Reading:
        if isinstance(answer, Outcome):
            raise _SideFailed(self._request.cell, answer)
        return Reading(ratios.typical(answer["seconds"]), answer["memory"])
