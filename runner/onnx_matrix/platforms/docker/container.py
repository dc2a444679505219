"""One container, from the request that makes it to its removal."""

import atexit
import contextlib
import io
import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from msgspec import field

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms.base import ExitStatus
from onnx_matrix.platforms.docker import archives
from onnx_matrix.platforms.docker.engine import LABEL, Engine, asking
from onnx_matrix.platforms.docker.streams import Streams
from onnx_matrix.record import Record

NOBODY = "65534:65534"
_CHOOSING_A_GPU = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
_GPUS_BY_DRIVER = {"Driver": "nvidia", "Count": -1, "Capabilities": [["gpu", "compute", "utility"]]}
_GPUS_BY_CDI = {"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=all"]}
_KILLED = 137
_REMOVAL_SECONDS = 10
_EXIT_SECONDS = 2
_unremoved: set["Container"] = set()


class Plan(Record):
    image: str
    command: tuple[str, ...] = ()
    """Takes the place of the image's entry point and of its command. With none, it only holds files."""
    user: str = NOBODY
    platform: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    """The host's files and folders to copy in, by their path in the container."""
    memory: int | None = None
    gpu: bool = False


def request(plan: Plan, cdi: bool = False) -> dict[str, Any]:
    """What the engine's API is asked to create. With `cdi`, GPUs are asked for by their CDI name."""
    labels = {LABEL: str(os.getpid())}
    if not plan.command:
        # A commit copies the container's settings into the image, so it has as few as can be.
        return {
            "Image": plan.image,
            "Entrypoint": [""],  # the API's way to drop the image's
            "Cmd": ["unused"],
            "User": "0:0",  # Podman gives the files that are copied in to this user
            "Labels": labels,
            "HostConfig": {"NetworkMode": "none"},
        }
    host: dict[str, Any] = {
        "NetworkMode": "none",
        # Signals do not end a process 1 that has no handler, so a crashed QEMU would hang.
        "Init": True,
        "AutoRemove": True,
        "CapDrop": ["ALL"],
        "SecurityOpt": ["no-new-privileges"],
        # Standard output carries tensors, which the engine would otherwise keep on its disk.
        "LogConfig": {"Type": "none"},
        "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
    }
    env = {"TMPDIR": archives.SCRATCH}
    if plan.user == NOBODY:
        env["HOME"] = archives.SCRATCH
    if plan.memory:
        host |= {"Memory": plan.memory, "MemorySwap": plan.memory}
    if plan.gpu:
        # CUDA_VISIBLE_DEVICES, where it is set, picks among them as it does outside a container.
        host["DeviceRequests"] = [_GPUS_BY_CDI if cdi else _GPUS_BY_DRIVER]
        env |= {name: os.environ[name] for name in _CHOOSING_A_GPU if name in os.environ}
    return {
        "Image": plan.image,
        "Entrypoint": list(plan.command),
        "Cmd": [],
        "User": plan.user,
        "WorkingDir": archives.SCRATCH,
        "Env": [f"{name}={value}" for name, value in {**env, **plan.env}.items()],
        "Labels": labels,
        "Healthcheck": {"Test": ["NONE"]},
        # With StdinOnce the worker reads an end of file when the host goes, however it goes.
        "StdinOnce": True,
        "OpenStdin": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": host,
    }


class Container:
    """A container, which is a `Transport` once it is started."""

    shares_files = False
    reader: IO[bytes]
    writer: IO[bytes]

    def __init__(self, engine: Engine, plan: Plan) -> None:
        self._api = engine.api
        self._plan = plan
        self._streams: Streams | None = None
        self._events: Any = None
        self._lock = threading.Lock()
        self._removal: threading.Thread | None = None
        self._status: ExitStatus | None = None
        with asking("create a container"):
            name = f"{LABEL}-{os.urandom(6).hex()}"
            config = request(plan, engine.cdi)
            self.id: str = self._api.create_container_from_config(config, name, plan.platform)["Id"]
        _unremoved.add(self)

    def start(self) -> "Container":
        try:
            with asking("start a container"):
                self._api.put_archive(self.id, "/", archives.for_container(self._plan.files))
                # The engine removes the container as it ends, so how it ended is known from events alone.
                self._events = self._api.events(since=1, filters={"container": self.id}, decode=True)
                wanted = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
                self._streams = Streams(self._api.attach_socket(self.id, wanted))
                self.reader = io.BufferedReader(self._streams, storage.CHUNK)
                self.writer = io.BufferedWriter(self._streams)
                self._api.start(self.id)
        except BaseException:
            self.close()
            raise
        return self

    def has_file(self, path: str) -> bool:
        from docker.errors import NotFound

        with asking("read an image"):
            try:
                for _ in self._api.get_archive(self.id, path)[0]:
                    pass
            except NotFound:
                return False
        return True

    def kill(self) -> None:
        """Begin the removal without waiting for it, so that Ctrl-C ends any number of containers together."""
        with self._lock:
            if self._removal:
                return
            if self._streams:
                self._streams.hang_up()
            self._removal = threading.Thread(target=self._remove, daemon=True)
            try:
                self._removal.start()
            except RuntimeError:  # no thread may start once the interpreter is exiting
                self._remove()

    def wait_for_removal(self, seconds: float) -> None:
        if self._removal and self._removal.is_alive():
            self._removal.join(seconds)

    def close(self) -> ExitStatus:
        if self._status is None:
            died_alone = self._removal is None
            self.kill()
            code, memory_ran_out = self._wait_for_exit()
            self.wait_for_removal(_REMOVAL_SECONDS)
            log_tail = b""
            if self._streams:
                log_tail = self._streams.log_tail
                with contextlib.suppress(OSError, ValueError):
                    self.writer.close()
                self._streams.close()
            out_of_memory = memory_ran_out and died_alone and code == _KILLED
            self._status = ExitStatus(code, log_tail.decode(errors="replace"), out_of_memory)
        return self._status

    def _remove(self) -> None:
        # It may be gone already; and if the engine is, there is nobody left to ask.
        with contextlib.suppress(Unavailable), asking("remove a container"):
            self._api.remove_container(self.id, v=True, force=True)
        _unremoved.discard(self)

    def _wait_for_exit(self) -> tuple[int | None, bool]:
        """The exit code, and whether the kernel killed anything for memory."""
        if self._events is None:
            return None, False
        code = None
        memory_ran_out = False
        timer = threading.Timer(_REMOVAL_SECONDS, self._stop_listening)
        timer.daemon = True
        timer.start()
        with contextlib.suppress(Unavailable), asking("report on a container"):
            for event in self._events:
                action = event.get("Action")
                if action in ("destroy", "remove"):
                    break
                if action == "die":
                    code = int(event["Actor"]["Attributes"].get("exitCode", 0))
                memory_ran_out |= action == "oom"
        timer.cancel()
        self._stop_listening()
        return code, memory_ran_out

    def _stop_listening(self) -> None:
        # The SDK refuses to close a stream over SSH.
        with contextlib.suppress(Unavailable, OSError, AttributeError), asking("end a report"):
            self._events.close()


def output_of(engine: Engine, plan: Plan, timeout: float) -> tuple[str, ExitStatus]:
    """Run a container to its end."""
    container = Container(engine, plan).start()
    timer = threading.Timer(timeout, container.kill)
    timer.daemon = True
    timer.start()
    try:
        printed = container.reader.read(storage.CHUNK)
    finally:
        timer.cancel()
        status = container.close()
    return printed.decode(errors="replace"), status


@atexit.register
def _remove_the_rest() -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    left = list(_unremoved)
    for container in left:
        container.kill()
    for container in left:
        container.wait_for_removal(max(0, deadline - time.monotonic()))
