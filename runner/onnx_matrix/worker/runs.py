"""The runs of one session, made as a program makes them: it reuses or frees its arrays after each call."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Callable, Iterator

import numpy as np

from . import codec
from .adapter import Adapter, Job, Session
from .file_errors import own_file_errors
from .protocol import Ending, Value

if TYPE_CHECKING:
    from .steps import Carrier

OnOutputs = Callable[["dict[str, Value]"], None]
# A run that is short enough for more would hardly be shared among threads.
_MAX_FURTHER_RUNS = 100


def run_model(adapter: Adapter, job: Job, on_outputs: OnOutputs) -> Ending:
    """Open the job's model once, run each data set in order, and hand over the stored outputs of each."""
    session = adapter.open_model(job)
    stored_blobs: set[str] = set()
    try:
        if _has_steps(job):
            for carrier, outputs in _steps(session, job):
                on_outputs(carrier.store(outputs, stored_blobs))
        else:
            for values in _data_sets(session, job, stored_blobs):
                on_outputs(values)
        return {"state": "ok", "ran": session.facts()}
    finally:
        session.close()


def _data_sets(session: Session, job: Job, stored_blobs: set[str]) -> Iterator[dict[str, Value]]:
    """Yield the stored outputs of each data set, and then those of a further run of the last that differ."""
    if not job["data_sets"]:
        return
    blobs = job["blobs"]
    for inputs in job["data_sets"]:
        started = time.monotonic()
        values = store(run_once(session, inputs, blobs), blobs, stored_blobs)
        yield values
    deadline = started + job["further_seconds"]
    for _ in range(_MAX_FURTHER_RUNS):
        if time.monotonic() >= deadline:
            return
        further = store(run_once(session, inputs, blobs), blobs, stored_blobs)
        if further != values:
            yield further
            return


def _has_steps(job: Job) -> bool:
    """Whether the job is a rollout, whose second data set takes something from the first."""
    data_sets = job["data_sets"]
    return len(data_sets) > 1 and any(value["kind"] == "carried" for value in data_sets[1].values())


def run_unrecorded(session: Session, job: Job) -> None:
    """Make the job's runs, only to see whether one raises."""
    if _has_steps(job):
        for _ in _steps(session, job):
            pass
    else:
        for inputs in job["data_sets"]:
            run_once(session, inputs, job["blobs"])


def _steps(session: Session, job: Job) -> Iterator[tuple[Carrier, dict[str, Any]]]:
    """Run a rollout, and yield each step's outputs with the carrier that can store them."""
    from .steps import Carrier

    carrier = Carrier(job["data_sets"], job["blobs"])
    for inputs in job["data_sets"]:
        outputs = _run_and_overwrite(session, carrier.feeds(inputs))
        carrier.keep(outputs)
        yield carrier, outputs


def run_once(session: Session, inputs: dict[str, Value], blobs: str) -> dict[str, Any]:
    """Run the session on new arrays, and return its outputs once those arrays are overwritten and freed."""
    with own_file_errors("read the inputs"):
        feeds = {name: codec.read(value, blobs) for name, value in inputs.items()}
    return _run_and_overwrite(session, feeds)


def _run_and_overwrite(session: Session, feeds: dict[str, Any]) -> dict[str, Any]:
    arrays = _arrays_in(feeds)
    outputs = session.run(feeds)
    for array in arrays:
        _overwrite(array)
    return {name: _detached(item, arrays) for name, item in outputs.items()}


def store(outputs: dict[str, Any], blobs: str, stored_blobs: set[str]) -> dict[str, Value]:
    """Store the outputs in the folder `blobs`. `stored_blobs` gathers what this job has put there."""
    with own_file_errors("store the outputs"):
        return {name: codec.write(item, blobs, stored_blobs) for name, item in outputs.items()}


def _arrays_in(item: Any) -> list[Any]:
    """Return every array in something that `codec.read` made."""
    if item is None:
        return []
    if isinstance(item, np.ndarray):
        return [item]
    if isinstance(item, codec.Raw):
        return [item.bits]
    members = item.values() if isinstance(item, dict) else item
    arrays = []
    for member in members:
        arrays += _arrays_in(member)
    return arrays


def _overwrite(array: Any) -> None:
    """Give each element another value."""
    if array.dtype.kind == "O":
        array += "?"
    elif array.dtype.kind == "b":
        np.logical_not(array, out=array)
    else:
        octets = array.reshape(-1).view(np.uint8)
        np.invert(octets, out=octets)


def _detached(output: Any, inputs: list[Any]) -> Any:
    """Return the output, or a copy if it lies in an input.

    Once the input is freed, reading such an output would give other bytes each time, or a crash.
    """
    if isinstance(output, np.ndarray) and any(np.may_share_memory(output, array) for array in inputs):
        return output.copy()
    return output
