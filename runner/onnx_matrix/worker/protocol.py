"""The messages between the host and a worker. docs/protocol.md describes them in full.

The host imports this module too, so it needs nothing but the standard library.
"""

from __future__ import annotations

from typing import Dict, List, Literal, TypedDict, Union

# Raise it for any change that a worker written for the last version would misread.
VERSION = 1
# Every message starts with this, which tells it from whatever else is printed on the same stream.
MESSAGE_START = b'{"kind":'

JobKind = Literal["run", "optimizers", "optimised", "script", "timed", "batch"]
State = Literal["ok", "error", "crash", "timeout", "unsupported", "unavailable"]
# The host's `Reason` defines each of these.
ReasonCode = Literal[
    "custom-ops",
    "disk-full",
    "emulator-failed",
    "exited",
    "fell-back",
    "gpu-failed",
    "no-gpu-feature",
    "no-library",
    "no-locale",
    "no-such-option",
    "out-of-memory",
    "runtime-error",
    "signal",
    "system-error",
    "timeout",
    "unsupported",
    "worker-failed",
]
Answer = Dict[str, List[str]]


class Config(TypedDict):
    """The worker's one command-line argument."""

    adapter: str
    site: str | None
    scratch: str
    emulated: bool
    fork: bool


class Value(TypedDict, total=False):
    """An input or an output, without its bytes."""

    kind: Literal["tensor", "sequence", "map", "none", "carried", "kept", "chosen", "whole"]
    dtype: str
    shape: list[int]
    blob: str
    items: list[Value]


class Ready(TypedDict):
    """From the worker, once: the runtime is imported."""

    kind: Literal["ready"]
    protocol: int
    ran: dict[str, str]


class File(TypedDict):
    """From either side, where they share no disk. The file's bytes follow the line."""

    kind: Literal["file"]
    name: str
    size: int


class Drop(TypedDict):
    """From the host: remove these files, which it sent earlier."""

    kind: Literal["drop"]
    names: list[str]


class JobMessage(TypedDict):
    """From the host: do this job, and reply."""

    kind: JobKind
    model: str
    external_data: bool
    external_files: list[str]
    libraries: list[str]
    inputs: list[str]
    outputs: list[str]
    blobs: str
    data_sets: list[dict[str, Value]]
    options: dict[str, str]
    cuda: bool
    arguments: list[str]
    timeout: float
    further_seconds: float
    memory: int
    send_outputs: bool


class Turn(TypedDict):
    """From the host, during a timed job: run this data set for so long."""

    kind: Literal["turn"]
    data_set: int
    seconds: float


class Stop(TypedDict):
    """From the host, during a timed job: end it, and reply."""

    kind: Literal["stop"]


class Times(TypedDict):
    """From the worker, during a timed job: the model is open, or a turn is over."""

    kind: Literal["times"]
    seconds: list[float]
    memory: int | None


class Ending(TypedDict, total=False):
    """How a job ended. `state` is always there."""

    state: State
    reason: ReasonCode
    detail: str
    signal: str
    ran: dict[str, str]
    answer: Answer


class Reply(Ending):
    """From the worker, once for each job."""

    kind: Literal["reply"]
    outputs: list[dict[str, Value]]
    log: str
    seconds: float
    first_seconds: float


class PackedModel(TypedDict):
    """One line of a batch's pack."""

    model: str
    inputs: dict[str, Value]
    outputs: list[str]


class PackedResult(Ending):
    """What became of one model of a batch."""

    outputs: list[dict[str, Value]]


HostMessage = Union[File, Drop, JobMessage]
WorkerMessage = Union[Ready, File, Times, Reply]


def failure(state: State, reason: ReasonCode, detail: str) -> Ending:
    return {"state": state, "reason": reason, "detail": detail}


def reply(ending: Ending, outputs: list[dict[str, Value]], log: str, seconds: float) -> Reply:
    return {
        "kind": "reply",
        **ending,
        "outputs": outputs,
        "log": log,
        "seconds": seconds,
        "first_seconds": 0.0,
    }
