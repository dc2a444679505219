"""The client's dealings with one worker: send the files that it lacks, run, and fetch the outputs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from onnx_matrix import storage
from onnx_matrix.execution.cluster import cluster_worker, job_batches
from onnx_matrix.execution.outcome import Limits, Outcome, Request

T = TypeVar("T")
_POLL = 0.25
_FIRST_TRANSFER = 10.0


class Lost(Exception):
    """The worker died, or failed in a way that is not a runtime's."""


class Remote:
    def __init__(self, client: Any, address: str, token: str, is_wanted: Callable[[], bool]) -> None:
        self._client = client
        self._address = address
        self._token = token
        self._is_wanted = is_wanted

    def run(self, requests: Sequence[Request], limits: Limits) -> list[Outcome]:
        parcel, sources = job_batches.pack(requests, limits)
        for pieces in _pieces(
            {name: sources[name] for name in self._call(cluster_worker.lacking, list(sources))}
        ):
            self._call(cluster_worker.receive, pieces, self._token)
        packed, sizes = self._call(cluster_worker.run, msgspec.json.encode(parcel), self._token)
        self._fetch({name: size for name, size in sizes.items() if not storage.cached_blobs().has(name)})
        outcomes = msgspec.json.decode(packed, type=list[Outcome])
        if len(outcomes) != len(requests):
            raise Lost("it gave up the job")
        return outcomes

    def _fetch(self, sizes: dict[str, int]) -> None:
        blobs, total = storage.cached_blobs(), 0
        group: list[str] = []
        arrived = set()
        for name, size in sizes.items():
            if size > cluster_worker.PIECE:
                offsets = range(0, size, cluster_worker.PIECE)
                arrived.add(
                    blobs.put_chunks(self._call(cluster_worker.send, [name], offset)[0] for offset in offsets)
                )
                continue
            group, total = [*group, name], total + size
            if total > cluster_worker.PIECE:
                arrived.update(map(blobs.put, self._call(cluster_worker.send, group, 0)))
                group, total = [], 0
        arrived.update(map(blobs.put, self._call(cluster_worker.send, group, 0) if group else []))
        if arrived != sizes.keys():
            raise Lost("its outputs arrived damaged")

    def _call(self, task: Callable[..., T], *arguments: object) -> T:
        """Dask would wait for ever for a task that is bound to a dead worker."""
        from distributed import KilledWorker

        # Wrapped, so that Dask does not search the arguments for its own keys.
        try:
            future = self._client.submit(_Task(task, arguments), workers=[self._address], pure=False)
        except Exception as error:  # Dask has no class for this that all its releases share
            if self._client.status == "running":
                raise
            raise Lost(str(error)) from None
        try:
            # A wait that runs out also drops the result's transfer, so a slow link gets longer and longer.
            patience = _FIRST_TRANSFER
            while self._is_wanted():
                is_done = future.done()
                with contextlib.suppress(TimeoutError):
                    result: T = future.result(timeout=patience if is_done else _POLL)
                    return result
                patience *= 2 if is_done else 1
            raise Lost("it left the cluster")
        except (KilledWorker, CancelledError, OSError) as error:
            raise Lost(str(error)) from None
        finally:
            future.release()


class _Task:
    def __init__(self, task: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self.task, self.arguments = task, arguments

    def __call__(self) -> object:
        return self.task(*self.arguments)


def _pieces(sources: dict[str, Path]) -> Iterator[list[tuple[str, int, bool, bytes]]]:
    """Small files share a message, and a large one is never whole in memory."""
    pieces, total = [], 0
    for name, path in sources.items():
        size = path.stat().st_size
        for offset in range(0, size or 1, cluster_worker.PIECE):
            data = b"".join(storage.read_chunks(path, offset, cluster_worker.PIECE))
            pieces.append((name, offset, offset + cluster_worker.PIECE >= size, data))
            total += len(data)
            if total >= cluster_worker.PIECE:
                yield pieces
                pieces, total = [], 0
    if pieces:
        yield pieces
