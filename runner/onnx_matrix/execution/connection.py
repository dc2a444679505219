"""The host's end of one worker."""

import contextlib
import json
import math
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from onnx_matrix import platforms, runtimes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import program
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.host import ARCHITECTURES
from onnx_matrix.platforms import Environment
from onnx_matrix.values import blob_names

EMULATION_ALLOWANCE = 20
_START_TIMEOUT = 300
# The worker holds each job to its timeout. This much later, the worker itself is taken to be stuck.
_GRACE = 60
# A worker with no shared disk keeps what it was sent, up to this size, for the jobs that follow.
KEPT_BYTES = 1 << 30
_WATCH_EVERY = 0.5
_HELLO = b'{"ready": '


class WorkerConnection:
    def __init__(self, environment: Environment, memory: int) -> None:
        self.environment = environment
        self.alive = True
        self._memory = memory
        self._sent: dict[str, int] = {}
        self._ran: dict[str, str] = {}
        self._transport = platforms.platform_named(environment.via).start(
            environment, program.folder(), memory
        )
        self._blobs = str(storage.cache_folder("blobs"))
        self._due, self._closed = math.inf, threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def greet(self) -> None:
        """Wait until the runtime is imported, and check that it is the one that was asked for."""
        requirements, target = self.environment.requirements, self.environment.target
        with self._deadline(_START_TIMEOUT):
            # An image's entry point, or a user's interpreter, may print anything as it starts.
            lines = iter(self._transport.reader.readline, b"")
            hello = next((line for line in lines if line.startswith(_HELLO) and line.endswith(b"\n")), None)
        if hello is None:
            ending = self.close()
            last = ending.log_tail.strip().rpartition("\n")[2] or f"exit code {ending.code}"
            raise Unavailable(
                "import-failed", f"{requirements.label} does not start: {last}", ending.log_tail
            )
        ran: dict[str, str] = json.loads(hello)["ready"]
        if ARCHITECTURES.get(ran["machine"].lower(), ran["machine"]) != target.arch:
            raise Unavailable("wrong-architecture", f"Asked for {target.arch}, and got {ran['machine']}.")
        if (
            requirements.version
            and not requirements.index
            and _numbers(ran["version"]) != _numbers(requirements.version)
        ):
            raise Unavailable(
                "wrong-version", f"Asked for {requirements.label}, and imported {ran['version']}."
            )
        how = {"via": self.environment.via} | ({"emulated": "yes"} if self.environment.emulated else {})
        self._ran = ran | how | self.environment.facts

    def run(self, request: Request, timeout: float) -> Outcome:
        if self.environment.emulated:
            timeout *= EMULATION_ALLOWANCE
        reply = None
        with contextlib.suppress(BrokenPipeError, ConnectionError, ValueError):
            self._send(self._job(request, timeout))
            with self._deadline(timeout + _GRACE):
                reply = self._receive()
        outcome = msgspec.convert(reply, Outcome) if reply else self._death()
        for name in blob_names(*outcome.outputs):
            storage.cached_blobs().trust(name)
        return replace(outcome, ran=self._ran | outcome.ran, packages=self.environment.packages)

    def forget_sent_files(self) -> None:
        """Send each file again when it is next needed, since a copy may have been made from a wrong one."""
        self._sent.clear()

    def kill(self) -> None:
        self._transport.kill()

    def close(self) -> platforms.ExitStatus:
        self.alive = False
        self._closed.set()
        return self._transport.close()

    def _death(self) -> Outcome:
        """Jobs die in a process of their own, so a dead worker is the platform's failure."""
        ending = self.close()
        if ending.out_of_memory:
            detail = f"Used more than the limit of {self._memory >> 20} MiB."
            return Outcome("crash", reason="out-of-memory", detail=detail, log=ending.log_tail)
        detail = f"The worker ({self.environment.via}) ended with code {ending.code} during the job."
        return Outcome("unavailable", reason="worker-died", detail=detail, log=ending.log_tail)

    def _job(self, request: Request, timeout: float) -> dict[str, Any]:
        case, model = request.case, request.case.model
        blobs = storage.cached_blobs()
        inputs = [data_set.inputs for data_set in case.data_sets]
        job = {
            "model": model.path,
            "blobs": self._blobs,
            "libraries": case.libraries,
            "external_data": bool(model.external),
            "inputs": [port.name for port in model.inputs],
            "outputs": [port.name for port in model.outputs],
            "data_sets": inputs,
            "options": runtimes.job_options(request.cell),
            "cuda": request.cell.cuda,
            "ask": request.ask,
            "timeout": timeout,
            "memory": self._memory,
        }
        if self._transport.shares_files:
            return job
        source, home = Path(model.path), f"models/{model.digest}"
        libraries = {
            f"libraries/{storage.file_digest(Path(p))}/{Path(p).name}": Path(p) for p in case.libraries
        }
        files = {f"{home}/model.onnx": source, **libraries}
        files |= {f"{home}/{Path(name).as_posix()}": source.parent / name for name in model.external}
        files |= {f"blobs/{name}": blobs.path(name) for name in blob_names(*inputs)}
        self._deliver(files)
        return job | {
            "model": f"{home}/model.onnx",
            "blobs": "blobs",
            "libraries": list(libraries),
            "send_outputs": True,
        }

    def _deliver(self, files: dict[str, Path]) -> None:
        spare = [name for name in self._sent if name not in files]
        if sum(self._sent[name] for name in spare) > KEPT_BYTES:
            self._send({"drop": spare})
            self._sent = {name: size for name, size in self._sent.items() if name in files}
        for name, path in files.items():
            if name not in self._sent:
                size = left = path.stat().st_size
                self._send({"file": name, "size": size})
                for chunk in storage.read_chunks(path, size=size):
                    self._write(chunk)
                    left -= len(chunk)
                if left:  # the worker would take the next message for the rest of the file
                    raise OSError(f"{path} changed while it was being read")
                self._sent[name] = size

    def _send(self, message: dict[str, Any]) -> None:
        self._write(msgspec.json.encode(message) + b"\n")

    def _write(self, data: bytes) -> None:
        with self._deadline(_GRACE):  # a write can wait for ever on a stuck engine
            self._transport.writer.write(data)
            self._transport.writer.flush()

    def _receive(self) -> dict[str, Any] | None:
        """The next message, having stored any files that come before it. None once the worker is gone."""
        while line := self._transport.reader.readline():
            if not (line.startswith(b'{"') and line.endswith(b"\n")):
                continue  # what an entry point started may still be printing
            message: dict[str, Any] = json.loads(line)
            if "file" not in message:
                return message
            if storage.cached_blobs().put_chunks(self._chunks(message["size"])) != message["file"]:
                break
        return None

    def _chunks(self, size: int) -> Iterator[bytes]:
        while size and (chunk := self._transport.reader.read(min(size, storage.CHUNK))):
            size -= len(chunk)
            yield chunk

    @contextlib.contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        self._due = time.monotonic() + seconds
        try:
            yield
        finally:
            self._due = math.inf

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_EVERY):
            if time.monotonic() > self._due:
                self._transport.kill()


def _numbers(version: str) -> list[str]:
    """Runtimes append build numbers and drop `.postN`; three components say which release it is."""
    return [*re.findall(r"\d+", re.split(r"[^\d.]", version)[0]), "0", "0"][:3]
