"""A cluster's worker. Its functions are the tasks that a client submits.

Runtimes run in child processes, as they do locally, so their crashes never reach this one.
"""

import asyncio
import contextlib
import logging
import os
from dataclasses import dataclass, replace

import msgspec

from onnx_matrix import processes, scope, storage
from onnx_matrix.errors import ClusterError
from onnx_matrix.execution.cluster import capabilities, job_batches
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.capabilities import Capabilities
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.execution.outcome import Outcome
from onnx_matrix.log import Log
from onnx_matrix.values import blob_names

# Marks our workers among a cluster's others.
RESOURCE = "onnx-matrix"
PIECE = 16 << 20
_CONNECT_SECONDS = 60


@dataclass
class _ClusterWorker:
    abilities: Capabilities
    log: Log
    runner: LocalRunner | None = None
    client: str = ""
    """Whose parcel is running."""


_here: list[_ClusterWorker] = []


class _Cancelled(Exception):
    pass


def serve(access: Access, jobs: int | None, emulation: bool, log: Log) -> None:
    """Take jobs until the scheduler closes or this process is interrupted."""
    access.check()
    station = _ClusterWorker(capabilities.of_this_machine(jobs or processes.cores(), emulation), log)
    _here.append(station)
    try:
        asyncio.run(_listen(access, station))
    finally:
        processes.stop_all()
        if station.runner:
            station.runner.workers.kill()


async def _listen(access: Access, station: _ClusterWorker) -> None:
    from distributed import Worker

    logging.getLogger("distributed").setLevel(logging.ERROR)
    worker = Worker(
        access.url,
        host=access.host if access.is_loopback else None,
        dashboard_address="127.0.0.1:0",
        security=access.security(),
        # One parcel at a time: the runner inside spreads it over the cores and the memory.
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
    station.log(f"Serving {access.url} with {station.abilities}")
    await worker.finished()  # type: ignore[no-untyped-call]
    station.log(f"The scheduler at {access.url} has gone")


def describe() -> bytes:
    return msgspec.json.encode(_here[0].abilities)


def lacking(names: list[str]) -> list[str]:
    return [name for name in names if not storage.cached_blobs().has(name)]


def receive(pieces: list[tuple[str, int, bool, bytes]], client: str) -> None:
    """Each piece is a hash, an offset, whether it is the last, and bytes."""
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
    """A piece of each of these blobs."""
    return [b"".join(storage.read_chunks(storage.cached_blobs().path(name), offset, PIECE)) for name in names]


def run(packed: bytes, client: str) -> tuple[bytes, dict[str, int]]:
    """The outcomes of a parcel, and the size of each output's blob."""
    station = _here[0]
    parcel = msgspec.json.decode(packed, type=job_batches.JobBatch)
    limits = replace(parcel.limits, jobs=station.abilities.jobs)
    if station.runner is None or station.runner.limits != limits:
        if station.runner:
            station.runner.close()
        station.runner = LocalRunner(limits, station.log)
    elif client != station.client:
        station.runner.workers.forget()  # an install that failed for one run may work for the next
    if client != station.client:
        scope.forget()
    station.client = client

    def check(number: int, outcome: Outcome) -> None:
        if station.client != client:
            raise _Cancelled

    outcomes: list[Outcome] = []
    with contextlib.suppress(_Cancelled):
        outcomes = station.runner.run_many(job_batches.unpack(parcel, storage.scratch() / "parcels"), check)
    names = blob_names(*(outputs for outcome in outcomes for outputs in outcome.outputs))
    return msgspec.json.encode(outcomes), {
        name: os.path.getsize(storage.cached_blobs().path(name)) for name in names
    }


def cancel(client: str) -> None:
    """Stop that client's parcel. This is not a task: it runs beside the one that it stops."""
    station = _here[0]
    if station.runner and station.client == client:
        runner, station.runner, station.client = station.runner, None, ""
        runner.workers.kill()
