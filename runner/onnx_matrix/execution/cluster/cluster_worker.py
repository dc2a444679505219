"""A cluster's worker. Its functions are the tasks that a client submits.

Runtimes run in child processes, as they do locally, so their crashes never reach this one.
"""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from onnx_matrix import host, processes, scope, storage
from onnx_matrix.errors import ClusterError
from onnx_matrix.execution.cluster import capabilities, job_batches
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.capabilities import Capabilities
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.execution.outcome import Limits, Outcome
from onnx_matrix.log import Log
from onnx_matrix.tolerance import SpeedMeasure
from onnx_matrix.values import blob_names

# Marks our workers among a cluster's others.
RESOURCE = "onnx-matrix"
PIECE_BYTES = 16 << 20
_CONNECT_SECONDS = 60


class Piece(NamedTuple):
    """A part of a blob on its way to a worker."""

    digest: str
    offset: int
    is_last: bool
    data: bytes


@dataclass
class _State:
    """What this worker keeps between tasks."""

    capabilities: Capabilities
    log: Log
    runner: LocalRunner | None = None
    client: str = ""
    """The token of the client whose batch is running, or ran last."""


# Tasks find the state here, since they cannot be handed it. `serve` adds the only one.
_served: list[_State] = []


class _Cancelled(Exception):
    pass


def serve(access: Access, jobs: int | None, emulation: bool, log: Log) -> None:
    """Take jobs until the scheduler closes or this process is interrupted."""
    access.check()
    state = _State(capabilities.of_this_machine(jobs or host.cores(), emulation), log)
    _served.append(state)
    try:
        asyncio.run(_listen(access, state))
    finally:
        processes.stop_all()
        if state.runner:
            state.runner.workers.kill()


async def _listen(access: Access, state: _State) -> None:
    from distributed import Worker

    worker = Worker(
        access.url,
        host=access.host if access.is_loopback else None,
        dashboard_address="127.0.0.1:0",
        security=access.security(),
        # One batch at a time: the runner inside spreads it over the cores and the memory.
        nthreads=1,
        memory_limit=0,
        resources={RESOURCE: 1},
        local_directory=str(storage.scratch()),
        death_timeout=_CONNECT_SECONDS,
    )
    try:
        await worker
    except (OSError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot join {access.url}: {error.__cause__ or error}", "Check the address and the certificates."
        ) from None
    state.log(f"Serving {access.url} with {state.capabilities}")
    await worker.finished()  # type: ignore[no-untyped-call]
    state.log(f"The scheduler at {access.url} has gone")


def describe() -> bytes:
    return msgspec.json.encode(_served[0].capabilities)


def missing_blobs(names: list[str]) -> list[str]:
    return [name for name in names if not storage.cached_blobs().has(name)]


def receive(pieces: list[Piece], client: str) -> None:
    """Append each piece to its blob's draft, and store the blobs that are then whole."""
    for name, offset, is_last, data in pieces:
        draft = storage.scratch() / f"{client}-{name}"
        with draft.open("ab" if offset else "wb") as file:
            file.write(data)
        if is_last:
            arrived = storage.cached_blobs().put_chunks(storage.read_chunks(draft))
            draft.unlink()
            if arrived != name:
                raise OSError("a file changed while it was being sent")


def send(names: list[str], offset: int) -> list[bytes]:
    """Return the piece at `offset` of each of these blobs."""
    return [read_piece(storage.cached_blobs().path(name), offset) for name in names]


def read_piece(path: Path, offset: int) -> bytes:
    return b"".join(storage.read_chunks(path, offset, PIECE_BYTES))


def run(packed: bytes, client: str) -> tuple[bytes, dict[str, int]]:
    """Run a batch. Return its outcomes as JSON, and the size of each output's blob."""
    state = _served[0]
    batch = msgspec.json.decode(packed, type=job_batches.JobBatch)
    runner = _runner_for(state, client, replace(batch.limits, jobs=state.capabilities.jobs))

    def stop_if_cancelled(index: int, outcome: Outcome) -> None:
        if state.client != client:
            raise _Cancelled

    folder = storage.scratch() / "batches"
    try:
        outcomes = runner.run_many(job_batches.unpack(batch, folder), stop_if_cancelled)
    except _Cancelled:
        outcomes = []
    finally:
        job_batches.remove_packs(batch, folder)
    sizes = {}
    for outcome in outcomes:
        for name in blob_names(*outcome.runs):
            sizes[name] = os.path.getsize(storage.cached_blobs().path(name))
    return msgspec.json.encode(outcomes), sizes


def compare_speed(packed: bytes, speed_limits: dict[SpeedMeasure, float], client: str) -> bytes:
    """Measure the second request of a batch against its first, and return the comparison as JSON."""
    from onnx_matrix.execution.speed import SpeedRequest

    state = _served[0]
    batch = msgspec.json.decode(packed, type=job_batches.JobBatch)
    runner = _runner_for(state, client, replace(batch.limits, jobs=state.capabilities.jobs))
    before, after = job_batches.unpack(batch, storage.scratch() / "batches")
    return msgspec.json.encode(runner.compare_speed(SpeedRequest(before, after, speed_limits)))


def _runner_for(state: _State, client: str, limits: Limits) -> LocalRunner:
    """Make this client the current one, and return a runner with its limits."""
    if state.runner and state.runner.limits != limits:
        state.runner.close()
        state.runner = None
    runner = state.runner or LocalRunner(limits, state.log)
    if client != state.client:
        # An install that failed for one run may work for the next.
        runner.workers.forget()
        scope.forget()
    state.runner = runner
    state.client = client
    return runner


def cancel(client: str) -> None:
    """Stop that client's batch. This is not a task: it runs beside the one that it stops."""
    state = _served[0]
    if state.runner and state.client == client:
        runner = state.runner
        state.runner = None
        state.client = ""
        runner.workers.kill()
