"""What a timed job's own process does: open the model, and then run it for each turn that it is given.

Its standard input and output lead to the worker's `Relay`.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import time
from typing import IO, Any, Callable

from . import codec
from .adapter import Adapter, Job
from .file_errors import own_file_errors
from .gauges import Stopwatch, peak_memory
from .protocol import Ending

# A runtime plans its memory in the first run on a shape, and first touches it in the second.
_WARM_UP_RUNS = 2


def time_model(adapter: Adapter, job: Job) -> Ending:
    """Report the time that the model takes to open, and then the times of each turn, until told to stop."""
    turns = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the runtime prints belongs in the log
    on_one_core = bool(job["arguments"])
    if on_one_core:
        _keep_to_core(int(job["arguments"][0]))
    feeds = _read_feeds(job)
    prepared = adapter.prepare_timing(job) if hasattr(adapter, "prepare_timing") else job
    # The peak cannot be set back everywhere, and would be that of preparing the model.
    memory_before = peak_memory() if prepared is job else None

    with contextlib.closing(Stopwatch(on_one_core)) as stopwatch:
        session = stopwatch.time(lambda: _open(adapter, prepared, feeds[0]))
    try:
        _answer(answers, stopwatch, memory_before)
        warm = None
        for line in iter(turns.readline, b""):
            turn = json.loads(line)
            if turn["kind"] == "stop":
                break
            run = functools.partial(session.run, feeds[turn["data_set"]])
            if warm != turn["data_set"]:
                warm = turn["data_set"]
                for _ in range(_WARM_UP_RUNS):
                    run()
            _answer(answers, _burst(run, turn["seconds"], on_one_core), memory_before)
        return {"state": "ok"}
    finally:
        session.close()


def _keep_to_core(number: int) -> None:
    """Keep this thread, and those that it starts, on the core that the other side takes for this number."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[number % len(cores)]])


def _read_feeds(job: Job) -> list[dict[str, Any]]:
    feeds = []
    with own_file_errors("read the inputs"):
        for inputs in job["data_sets"]:
            feeds.append({name: codec.read(value, job["blobs"]) for name, value in inputs.items()})
    return feeds


def _open(adapter: Adapter, job: Job, feeds: dict[str, Any]) -> Any:
    """Return a session that is ready to run."""
    session = adapter.open_model(job)
    if getattr(adapter, "COMPILES_IN_FIRST_RUN", False):
        session.run(feeds)
    return session


def _burst(run: Callable[[], object], seconds: float, on_one_core: bool) -> Stopwatch:
    """Time one run, and more until `seconds` have passed."""
    deadline = time.perf_counter() + seconds
    with contextlib.closing(Stopwatch(on_one_core)) as stopwatch:
        while not stopwatch.seconds or time.perf_counter() < deadline:
            stopwatch.time(run)
    return stopwatch


def _answer(answers: IO[bytes], stopwatch: Stopwatch, memory_before: int | None) -> None:
    peak = peak_memory()
    memory = None
    if peak is not None and memory_before is not None:
        memory = peak - memory_before
    times = {"kind": "times", "seconds": stopwatch.seconds, "memory": memory, "pid": os.getpid()}
    # An import may have left a line unfinished.
    answers.write(b"\n" + json.dumps(times).encode() + b"\n")
    answers.flush()
