"""The client's dealings with one worker: send the files that it lacks, run, and fetch the outputs."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from onnx_matrix import storage
from onnx_matrix.execution.cluster import cluster_worker, job_batches
from onnx_matrix.execution.cluster.cluster_worker import PIECE_BYTES, Piece
from onnx_matrix.execution.outcome import Limits, Outcome, Request

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest

T = TypeVar("T")
_POLL_SECONDS = 0.25
_FIRST_TRANSFER_SECONDS = 10.0


class WorkerLost(Exception):
    """The worker died, or failed in a way that is not a runtime's."""


class RemoteWorker:
    def __init__(self, client: Any, address: str, token: str, is_wanted: Callable[[], bool]) -> None:
        self._client = client
        self._address = address
        self._token = token
        self._is_wanted = is_wanted

    def run(self, requests: Sequence[Request], limits: Limits) -> list[Outcome]:
        """Return the outcomes, with their outputs in this machine's cache. Raises `WorkerLost`."""
        packed, sizes = self._call(cluster_worker.run, self._send_files(requests, limits), self._token)
        self._fetch({name: size for name, size in sizes.items() if not storage.cached_blobs().has(name)})
        outcomes = msgspec.json.decode(packed, type=list[Outcome])
        if len(outcomes) != len(requests):
            raise WorkerLost("it gave up the job")
        return outcomes

    def compare_speed(self, request: "SpeedRequest", limits: Limits) -> "Comparison":
        """Have this one worker measure both sides. Raises `WorkerLost`."""
        from onnx_matrix.execution.speed import Comparison

        batch = self._send_files([request.before, request.after], limits)
        packed = self._call(cluster_worker.compare_speed, batch, request.limits, self._token)
        return msgspec.json.decode(packed, type=Comparison)

    def _send_files(self, requests: Sequence[Request], limits: Limits) -> bytes:
        """Send what the worker lacks for these requests, and return their batch as JSON."""
        batch, sources = job_batches.pack(requests, limits)
        missing = self._call(cluster_worker.missing_blobs, list(sources)) if sources else []
        for pieces in _pieces({name: sources[name] for name in missing}):
            self._call(cluster_worker.receive, pieces, self._token)
        return msgspec.json.encode(batch)

    def _fetch(self, sizes: dict[str, int]) -> None:
        """Fetch the blobs that have these sizes: a large one in pieces, and small ones in groups."""
        blobs = storage.cached_blobs()
        arrived = set()
        small = {}
        for name, size in sizes.items():
            if size > PIECE_BYTES:
                arrived.add(blobs.put_chunks(self._fetch_pieces(name, size)))
            else:
                small[name] = size
        for names in _groups(small):
            for data in self._call(cluster_worker.send, names, 0):
                arrived.add(blobs.put(data))
        if arrived != sizes.keys():
            raise WorkerLost("its outputs arrived damaged")

    def _fetch_pieces(self, name: str, size: int) -> Iterator[bytes]:
        for offset in range(0, size, PIECE_BYTES):
            yield from self._call(cluster_worker.send, [name], offset)

    def _call(self, task: Callable[..., T], *arguments: object) -> T:
        """Run a task on the worker, and return its result. Raises `WorkerLost`.

        It polls, since Dask would wait for ever for a task that is bound to a dead worker.
        """
        from distributed import KilledWorker

        try:
            future = self._client.submit(_Task(task, arguments), workers=[self._address], pure=False)
        except Exception as error:  # Dask has no class for this that all its releases share
            if self._client.status == "running":
                raise
            raise WorkerLost(str(error)) from None
        # Not short waits for the result: in Dask, one that ends just as a transfer begins breaks the next.
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        try:
            # A wait that runs out also drops the result's transfer, so a slow link gets longer and longer.
            transfer_seconds = _FIRST_TRANSFER_SECONDS
            while self._is_wanted():
                if not ended.wait(_POLL_SECONDS):
                    continue
                with contextlib.suppress(TimeoutError):
                    result: T = future.result(timeout=transfer_seconds)
                    return result
                transfer_seconds *= 2
            raise WorkerLost("it left the cluster")
        except (KilledWorker, CancelledError, OSError) as error:
            raise WorkerLost(str(error)) from None
        finally:
            future.release()


class _Task:
    """A call, wrapped so that Dask does not search its arguments for its own keys."""

    def __init__(self, task: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self.task = task
        self.arguments = arguments

    def __call__(self) -> object:
        return self.task(*self.arguments)


def _groups(sizes: dict[str, int]) -> Iterator[list[str]]:
    """Yield the names in groups that each hold about one piece's worth."""
    names = []
    total = 0
    for name, size in sizes.items():
        names.append(name)
        total += size
        if total > PIECE_BYTES:
            yield names
            names = []
            total = 0
    if names:
        yield names


def _pieces(sources: dict[str, Path]) -> Iterator[list[Piece]]:
    """Yield the files as messages. Small ones share a message, and a large one is never whole in memory."""
    pieces = []
    total = 0
    for name, path in sources.items():
        size = path.stat().st_size
        for offset in range(0, max(size, 1), PIECE_BYTES):  # an empty file has one piece
            data = cluster_worker.read_piece(path, offset)
            pieces.append(Piece(name, offset, offset + PIECE_BYTES >= size, data))
            total += len(data)
            if total >= PIECE_BYTES:
                yield pieces
                pieces = []
                total = 0
    if pieces:
        yield pieces
