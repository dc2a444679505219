"""The worker's life: load the runtime once, then answer jobs until the host closes the line."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import platform
import site
import sys
from typing import IO

from . import protocol
from .adapter import Adapter, Job, adapter_named
from .protocol import Config, HostMessage, JobMessage, Reply, WorkerMessage

_CHUNK = 1 << 20


def main() -> None:
    """Serve the host. Given a job's file and its report's after the config, do that one job instead."""
    config: Config = json.loads(sys.argv[1])
    gc.set_threshold(200_000)  # importing makes many objects and little garbage
    if config["site"]:
        site.addsitedir(config["site"])
    if len(sys.argv) > 2:
        _perform_one_job(config, job_file=sys.argv[2], report=sys.argv[3])
    # Messages keep the real standard streams; whatever the runtime prints goes to standard error.
    reader = os.fdopen(os.dup(0), "rb")
    writer = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with contextlib.suppress(BrokenPipeError):  # the host has gone
        _serve(config, reader, writer)
    os._exit(0)  # some runtimes hang or crash while they unload


def _perform_one_job(config: Config, job_file: str, report: str) -> None:
    """Do a job in this process and exit. A worker that cannot fork starts each job so."""
    from .job import perform

    adapter = adapter_named(config["adapter"])
    adapter.load()
    with open(job_file) as file:
        job = json.load(file)
    perform(adapter, job, report)
    os._exit(0)


def _serve(config: Config, reader: IO[bytes], writer: IO[bytes]) -> None:
    from .isolation import run_isolated, run_timed, wait_for_last_fork
    from .supervision import HostGone

    adapter = _start(config, writer)
    scratch = config["scratch"]
    for line in iter(reader.readline, b""):
        message: HostMessage = json.loads(line)
        if message["kind"] == "file":
            _receive_file(reader, os.path.join(scratch, message["name"]), message["size"])
            continue
        if message["kind"] == "drop":
            for name in message["names"]:
                os.unlink(os.path.join(scratch, name))
            continue
        job = with_own_paths(message, scratch)
        input_blobs = set(os.listdir(job["blobs"])) if job["send_outputs"] else set()
        try:
            if job["kind"] == "timed":
                reply = run_timed(adapter, job, config, reader, writer)
            else:
                reply = run_isolated(adapter, job, config, reader.fileno())
        except HostGone:
            return
        except OSError as error:
            ending = protocol.failure("unavailable", "worker-failed", f"Cannot start: {error}")
            reply = protocol.reply(ending, outputs=[], log="", seconds=0.0)
        if job["send_outputs"]:
            _send_outputs(writer, reply, job["blobs"])
            for name in set(os.listdir(job["blobs"])) - input_blobs:
                os.unlink(os.path.join(job["blobs"], name))
        send(writer, reply)
        wait_for_last_fork()


def _start(config: Config, writer: IO[bytes]) -> Adapter:
    """Import the runtime, and tell the host that this worker is ready."""
    # These need the environment's packages, which `main` has only just put on the path.
    from .isolation import forks
    from .rehearsal import rehearse
    from .supervision import offer_to_the_oom_killer

    adapter = adapter_named(config["adapter"])
    ran = load(adapter)
    offer_to_the_oom_killer()
    if forks(config):
        rehearse(adapter, config["scratch"])
    os.makedirs(os.path.join(config["scratch"], "blobs"), exist_ok=True)
    writer.write(b"\n")  # an image's entry point may have left a line unfinished
    send(writer, {"kind": "ready", "protocol": protocol.VERSION, "ran": ran})
    return adapter


def load(adapter: Adapter) -> dict[str, str]:
    """Import the runtime, and return what is recorded of it and of its surroundings."""
    import numpy

    return {
        "version": adapter.load(),
        "python": platform.python_version(),
        "numpy": numpy.__version__,
        "machine": platform.machine(),
        "system": f"{platform.system()} {platform.release()}",
    }


def with_own_paths(message: JobMessage, scratch: str) -> Job:
    """Return the job with absolute paths. With no shared disk, the host's are relative to `scratch`."""
    return {
        **message,
        "model": os.path.join(scratch, message["model"]),
        "blobs": os.path.join(scratch, message["blobs"]),
        "libraries": [os.path.join(scratch, path) for path in message["libraries"]],
        "scratch": scratch,
        "files": os.path.join(scratch, "job-files"),
    }


def send(writer: IO[bytes], message: WorkerMessage) -> None:
    writer.write(json.dumps(message).encode() + b"\n")
    writer.flush()


def _send_outputs(writer: IO[bytes], reply: Reply, blobs: str) -> None:
    from .codec import blob_names

    names = set()
    for outputs in reply["outputs"]:
        for value in outputs.values():
            names.update(blob_names(value))
    for name in names:
        _send_file(writer, os.path.join(blobs, name))


def _send_file(writer: IO[bytes], path: str) -> None:
    send(writer, {"kind": "file", "name": os.path.basename(path), "size": os.path.getsize(path)})
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(_CHUNK), b""):
            writer.write(chunk)


def _receive_file(reader: IO[bytes], path: str, size: int) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        while size:
            chunk = reader.read(min(size, _CHUNK))
            if not chunk:
                raise BrokenPipeError
            file.write(chunk)
            size -= len(chunk)
