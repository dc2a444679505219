"""The host's end of one worker. docs/protocol.md describes the messages."""

import contextlib
import json
import math
import threading
import time
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from onnx_matrix import platforms, runtimes, storage, versions
from onnx_matrix.cases import Case
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import added_runs, program
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.host import ARCHITECTURES
from onnx_matrix.platforms import Environment
from onnx_matrix.reasons import Reason
from onnx_matrix.values import blob_names
from onnx_matrix.worker import protocol
from onnx_matrix.worker.protocol import (
    HostMessage,
    JobMessage,
    Ready,
    Reply,
    Stop,
    Times,
    Turn,
    WorkerMessage,
)

_EMULATION_SLOWDOWN = 20
_START_SECONDS = 300
# The worker holds each job to its timeout. This much later, the worker itself is taken to be stuck.
_GRACE_SECONDS = 60
# A worker with no shared disk keeps what it was sent, up to this size, for the jobs that follow.
KEPT_BYTES = 1 << 30
_WATCH_SECONDS = 0.5
_PACK_NAME = "models/pack.jsonl"


def allowed_seconds(environment: Environment, timeout: float) -> float:
    """Return the time that a job gets in this environment, given its limit at native speed."""
    emulates_the_cpu = environment.emulated and environment.via != "wine"
    return timeout * _EMULATION_SLOWDOWN if emulates_the_cpu else timeout


class WorkerConnection:
    def __init__(self, environment: Environment, memory: int) -> None:
        self.environment = environment
        self.alive = True
        self._memory = memory
        self._sent: dict[str, int] = {}  # the size of each file that the worker holds
        self._ran: dict[str, str] = {}
        platform = platforms.platform_named(environment.via)
        self._transport = platform.start(environment, program.folder(), memory)
        blobs = storage.cached_blobs().folder
        blobs.mkdir(parents=True, exist_ok=True)
        self._blobs = str(blobs)
        self._due = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def greet(self) -> None:
        """Wait until the runtime is imported, and check that it is the one that was asked for."""
        with self._deadline(_START_SECONDS):
            ready = self._receive_ready()
        if ready is None:
            status = self.close()
            last_line = status.log_tail.strip().rpartition("\n")[2] or f"exit code {status.code}"
            detail = f"{self.environment.requirements.label} does not start: {last_line}"
            raise Unavailable(Reason.IMPORT_FAILED, detail, status.log_tail)
        _check_ready(ready, self.environment)
        self._ran = ready["ran"] | {"via": self.environment.via}
        if self.environment.emulated:
            self._ran["emulated"] = "yes"
        self._ran |= self.environment.facts

    def run(self, request: Request, timeout: float) -> Outcome:
        """Send the request as a job, and wait for its outcome. `timeout` is for native speed."""
        seconds = allowed_seconds(self.environment, timeout)
        grace = _GRACE_SECONDS
        if request.kind == "batch":
            # Its limit is short, and comes from the speed that was seen here.
            seconds = timeout
            grace += _START_SECONDS
        reply = None
        with contextlib.suppress(ConnectionError, ValueError):  # the worker has gone
            self._send(self._job_with_files(request, seconds))
            with self._deadline(2 * seconds + grace):
                reply = self._receive_reply()
        outcome = msgspec.convert(reply, Outcome) if reply else self._outcome_of_death()
        for name in blob_names(*outcome.outputs):
            storage.cached_blobs().trust(name)
        outcome = added_runs.set_apart(request, outcome)
        return replace(outcome, ran=self._ran | outcome.ran, packages=self.environment.packages)

    def start_timed(self, request: Request, timeout: float) -> Times | Outcome:
        """Start a timed job. Return the times of opening the model, or the outcome if the job has ended."""
        try:
            job = self._job_with_files(request, timeout)
        except (ConnectionError, ValueError):
            return self._outcome_of_death()
        return self.steer(job, timeout)

    def steer(self, message: JobMessage | Turn | Stop, timeout: float) -> Times | Outcome:
        """Send a message of a timed job. Return the times that answer it, or the outcome if it has ended."""
        with contextlib.suppress(ConnectionError, ValueError):  # the worker has gone
            self._send(message)
            with self._deadline(timeout + _GRACE_SECONDS):
                for answer in self._messages():
                    if answer["kind"] == "times":
                        return answer
                    if answer["kind"] == "reply":
                        return msgspec.convert(answer, Outcome)
        return self._outcome_of_death()

    def forget_sent_files(self) -> None:
        """Send each file again when it is next needed, since a copy may have been made from a wrong one."""
        self._sent.clear()

    def kill(self) -> None:
        self._transport.kill()

    def close(self) -> platforms.ExitStatus:
        self.alive = False
        self._closed.set()
        return self._transport.close()

    def _outcome_of_death(self) -> Outcome:
        """Close a worker that died. Jobs have their own processes, so this is the platform's failure."""
        status = self.close()
        if status.out_of_memory:
            detail = f"Used more than the limit of {self._memory >> 20} MiB."
            return Outcome("crash", reason=Reason.OUT_OF_MEMORY, detail=detail, log=status.log_tail)
        detail = f"The worker ({self.environment.via}) ended with code {status.code} during the job."
        return Outcome("unavailable", reason=Reason.WORKER_DIED, detail=detail, log=status.log_tail)

    def _job_with_files(self, request: Request, seconds: float) -> JobMessage:
        """Return the job, after sending its files if the worker cannot see them."""
        job = self._job(request, seconds)
        return job if self._transport.shares_files else self._send_files_of(job, request.case)

    def _job(self, request: Request, seconds: float) -> JobMessage:
        """Return the job for a worker that sees this machine's files."""
        case = request.case
        return {
            "kind": request.kind,
            "model": case.model.path,
            "external_data": bool(case.model.external),
            "external_files": list(case.model.external),
            "libraries": list(case.libraries),
            "inputs": [port.name for port in case.model.inputs],
            "outputs": [port.name for port in case.model.outputs],
            "blobs": self._blobs,
            "data_sets": msgspec.to_builtins(added_runs.inputs_of(request)),
            "options": runtimes.job_options(request.cell),
            "cuda": request.cell.cuda,
            "arguments": list(request.arguments),
            "timeout": seconds,
            "further_seconds": added_runs.further_seconds(request),
            "memory": self._memory,
            "send_outputs": False,
        }

    def _send_files_of(self, job: JobMessage, case: Case) -> JobMessage:
        """Send the files that the job needs, and return the job with the paths that they have there."""
        model = Path(case.model.path)
        model_folder = f"models/{case.model.digest}"
        model_name = f"{model_folder}/{case.model.file_name}"
        if job["kind"] == "batch":  # each pack replaces the last, which is never needed again
            model_name = _PACK_NAME
            self._sent.pop(_PACK_NAME, None)
        libraries = {}
        for library in map(Path, case.libraries):
            libraries[f"libraries/{storage.file_digest(library)}/{library.name}"] = library
        files = {model_name: model, **libraries}
        for name in case.model.external:
            files[f"{model_folder}/{Path(name).as_posix()}"] = model.parent / name
        for name in blob_names(*case.all_inputs):
            files[f"blobs/{name}"] = storage.cached_blobs().path(name)
        self._drop_spare_files(needed=files)
        for name, path in files.items():
            if name not in self._sent:
                self._send_file(name, path)
        return {
            **job,
            "model": model_name,
            "blobs": "blobs",
            "libraries": list(libraries),
            "send_outputs": True,
        }

    def _drop_spare_files(self, needed: Container[str]) -> None:
        """Have the worker remove the files of earlier jobs, if they have grown too large."""
        spare = [name for name in self._sent if name not in needed]
        if sum(self._sent[name] for name in spare) > KEPT_BYTES:
            self._send({"kind": "drop", "names": spare})
            for name in spare:
                del self._sent[name]

    def _send_file(self, name: str, path: Path) -> None:
        size = path.stat().st_size
        self._send({"kind": "file", "name": name, "size": size})
        written = 0
        for chunk in storage.read_chunks(path, size=size):
            self._write(chunk)
            written += len(chunk)
        if written != size:  # the worker would take the next message for the rest of the file
            raise OSError(f"{path} changed while it was being read")
        self._sent[name] = size

    def _send(self, message: HostMessage | Turn | Stop) -> None:
        self._write(msgspec.json.encode(message) + b"\n")

    def _write(self, data: bytes) -> None:
        with self._deadline(_GRACE_SECONDS):  # a write can wait for ever on a stuck engine
            self._transport.writer.write(data)
            self._transport.writer.flush()

    def _messages(self) -> Iterator[WorkerMessage]:
        """Yield the worker's messages until it is gone."""
        while line := self._transport.reader.readline():
            # An image's entry point, or a user's interpreter, may print anything.
            if line.startswith(protocol.MESSAGE_START) and line.endswith(b"\n"):
                try:
                    message = json.loads(line)
                except ValueError:
                    return  # a message is lost, so the worker is of no more use
                yield message

    def _receive_ready(self) -> Ready | None:
        for message in self._messages():
            if message["kind"] == "ready":
                return message
        return None

    def _receive_reply(self) -> Reply | None:
        """Store the files that come before the reply, and return it. None if the worker is gone."""
        for message in self._messages():
            if message["kind"] == "reply":
                return message
            if message["kind"] == "file":
                digest = storage.cached_blobs().put_chunks(self._chunks(message["size"]))
                if digest != message["name"]:
                    break
        return None

    def _chunks(self, size: int) -> Iterator[bytes]:
        while size and (chunk := self._transport.reader.read(min(size, storage.CHUNK))):
            size -= len(chunk)
            yield chunk

    @contextlib.contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        """Have `_watch` kill the worker if the block takes longer, which ends any read or write."""
        self._due = time.monotonic() + seconds
        try:
            yield
        finally:
            self._due = math.inf

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            if time.monotonic() > self._due:
                self._transport.kill()


def _check_ready(ready: Ready, environment: Environment) -> None:
    """Raise `Unavailable` unless the worker has the protocol, architecture and release that are wanted."""
    if ready["protocol"] != protocol.VERSION:
        detail = f"The worker speaks version {ready['protocol']} of the protocol, not {protocol.VERSION}."
        raise Unavailable(Reason.WORKER_FAILED, detail)
    machine = ready["ran"]["machine"]
    arch = environment.target.arch
    if ARCHITECTURES.get(machine.lower(), machine) != arch:
        raise Unavailable(Reason.WRONG_ARCHITECTURE, f"Asked for {arch}, and got {machine}.")
    requirements = environment.requirements
    if requirements.version and not requirements.index:
        imported = ready["ran"]["version"]
        if _release_numbers(imported) != _release_numbers(requirements.version):
            raise Unavailable(
                Reason.WRONG_VERSION, f"Asked for {requirements.label}, and imported {imported}."
            )


def _release_numbers(version: str) -> tuple[int, ...]:
    """Return a version's first three numbers. Runtimes append build numbers, and drop `.postN`."""
    return (*versions.numbers(version), 0, 0)[:3]
