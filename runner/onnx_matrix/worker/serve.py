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

from .adapter import Adapter, Message, adapter_named

_CHUNK = 1 << 20


def main() -> None:
    config = json.loads(sys.argv[1])
    gc.set_threshold(50_000)  # importing makes many objects and little garbage
    if config.get("site"):
        site.addsitedir(config["site"])
    if "job" in config:
        _one_job(config)
    # Messages keep the real standard streams; whatever the runtime prints goes to standard error.
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with contextlib.suppress(BrokenPipeError):  # the host has gone
        _serve(config, reader, writer)
    os._exit(0)  # some runtimes hang or crash while they unload


def _one_job(config: Message) -> None:
    from .isolation import work

    adapter = adapter_named(config["adapter"])
    adapter.load()
    with open(config["job"]) as file:
        work(adapter, json.load(file), config["report"])
    os._exit(0)


def _serve(config: Message, reader: IO[bytes], writer: IO[bytes]) -> None:
    import numpy

    from .codec import blob_names
    from .isolation import HostGone, forks, offer_to_the_oom_killer, run_isolated

    adapter = adapter_named(config["adapter"])
    ran = {"version": adapter.load(), "python": platform.python_version(), "numpy": numpy.__version__}
    ran.update(machine=platform.machine(), system=f"{platform.system()} {platform.release()}")
    offer_to_the_oom_killer()
    if forks(config):
        _warm_up(adapter)
    scratch = config["scratch"]
    os.makedirs(os.path.join(scratch, "blobs"), exist_ok=True)
    writer.write(b"\n")  # an image's entry point may have left a line unfinished
    _send(writer, {"ready": ran})
    for line in iter(reader.readline, b""):
        job = json.loads(line)
        if "file" in job:
            _receive_file(reader, os.path.join(scratch, job["file"]), job["size"])
            continue
        if "drop" in job:
            for name in job["drop"]:
                os.unlink(os.path.join(scratch, name))
            continue
        # With no shared disk, paths are relative to the files that the host has sent.
        job["scratch"] = scratch
        job["model"], job["blobs"] = (os.path.join(scratch, job[key]) for key in ("model", "blobs"))
        job["libraries"] = [os.path.join(scratch, path) for path in job["libraries"]]
        received = set(os.listdir(job["blobs"])) if job.get("send_outputs") else set()
        try:
            reply = run_isolated(adapter, job, config, reader.fileno())
        except HostGone:
            return
        except OSError as error:
            reply = {"state": "unavailable", "reason": "worker-failed", "detail": f"Cannot start: {error}"}
        if job.get("send_outputs"):
            values = (value for outputs in reply.get("outputs", ()) for value in outputs.values())
            for name in {name for value in values for name in blob_names(value)}:
                _send_file(writer, os.path.join(job["blobs"], name))
            for name in set(os.listdir(job["blobs"])) - received:
                os.unlink(os.path.join(job["blobs"], name))
        _send(writer, reply)


def _warm_up(adapter: Adapter) -> None:
    """Do once what each forked job would otherwise do for itself."""
    import hashlib

    hashlib.sha256(b"").digest()
    with contextlib.suppress(Exception):  # a job will meet the same error, and report it
        getattr(adapter, "warm_up", lambda: None)()
    # A collection in a job would touch, and so copy, every page that it shares with this process.
    gc.freeze()


def _send(writer: IO[bytes], message: Message) -> None:
    writer.write(json.dumps(message).encode() + b"\n")
    writer.flush()


def _send_file(writer: IO[bytes], path: str) -> None:
    _send(writer, {"file": os.path.basename(path), "size": os.path.getsize(path)})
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
