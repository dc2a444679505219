"""Does once, in the worker, what each forked job would otherwise do for itself.

A fork copies every page that it writes to, and code writes most on its first runs: tables are filled,
symbols are bound and Python adapts its bytecode. So the worker runs a tiny job before its first fork.
An adapter's `rehearsal_model()` gives the model, from one float `x` to `y`. It returns None unless
running that model starts no thread and touches no device.
"""

from __future__ import annotations

import contextlib
import gc
import hashlib
import json
import os

import numpy as np

from . import codec
from .adapter import Adapter, Job
from .runs import run_model

_ROUNDS = 2


def rehearse(adapter: Adapter, scratch: str) -> None:
    """Run the adapter's tiny model, if it has one, and leave this process ready to fork."""
    hashlib.sha256(b"").digest()
    with contextlib.suppress(Exception):  # a job will meet the same error, and report it
        model = adapter.rehearsal_model() if hasattr(adapter, "rehearsal_model") else None
        if model:
            job = _job(model, os.path.join(scratch, "rehearsal"))
            for _ in range(_ROUNDS):
                run_model(adapter, job, _encode)
    # A collection in a job would touch, and so copy, every page that it shares with this process.
    gc.freeze()


def _encode(outputs: object) -> None:
    json.dumps(outputs)


def _job(model: bytes, folder: str) -> Job:
    """Write the model and its input into the folder, and return the job that runs them."""
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, "model.onnx")
    with open(path, "wb") as file:
        file.write(model)
    return {
        "kind": "run",
        "model": path,
        "external_data": False,
        "external_files": [],
        "libraries": [],
        "inputs": ["x"],
        "outputs": ["y"],
        "blobs": folder,
        "data_sets": [{"x": codec.write(np.ones(1, np.float32), folder, set())}],
        "options": {},
        "cuda": False,
        "arguments": [],
        "timeout": 0,
        "further_seconds": 0,
        "memory": 0,
        "send_outputs": False,
        "scratch": folder,
        "files": os.path.join(folder, "files"),
    }
