"""What is asked of a cell, and what comes back."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import msgspec

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.values import Values

State = Literal["ok", "error", "crash", "timeout", "unsupported", "unavailable"]
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class Limits:
    timeout: float = DEFAULT_TIMEOUT
    """Seconds for one case on one cell at native speed."""
    jobs: int | None = None
    memory: int | None = None
    """Bytes for one job."""


@dataclass(frozen=True, slots=True)
class Request:
    cell: Cell
    case: Case
    fresh: bool = False
    """Run even if the outcome is stored."""
    keep: bool = True
    """Store the outcome. Probes that will never be asked again do not."""
    ask: str = ""
    """A question for the adapter, in place of a run."""
    timeout: float | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    state: State
    outputs: tuple[Values, ...] = ()
    """One for each data set that finished; a failure belongs to the next."""
    reason: str = ""
    detail: str = ""
    log: str = ""
    ran: dict[str, str] = field(default_factory=dict)
    """What really ran: the version as imported, via, cpu, provider, and `emulated` where it was."""
    packages: tuple[str, ...] = ()
    seconds: float = 0.0
    cached: bool = False
    answer: dict[str, list[str]] = field(default_factory=dict)

    @property
    def emulated(self) -> bool:
        return "emulated" in self.ran


def unavailable(cause: Unavailable) -> Outcome:
    return Outcome("unavailable", reason=cause.reason, detail=cause.detail, log=cause.log[-8000:])


class Sharing:
    """Makes outcomes share what they have in common, so that memory goes with the distinct results."""

    def __init__(self) -> None:
        self._known: dict[object, Any] = {}

    def __call__(self, outcome: Outcome) -> Outcome:
        one = self._known.setdefault
        return replace(
            outcome,
            state=one(outcome.state, outcome.state),
            outputs=one(
                ("outputs", hashlib.sha256(msgspec.json.encode(outcome.outputs)).digest()), outcome.outputs
            ),
            detail=one(outcome.detail, outcome.detail),
            log=one(outcome.log, outcome.log),
            ran=one(("ran", *outcome.ran.items()), outcome.ran),
            packages=one(outcome.packages, outcome.packages),
            answer=outcome.answer or one(None, outcome.answer),
        )


OnDone = Callable[[int, Outcome], None]


class Runner(Protocol):
    """Runs requests somewhere. Every blob that a request or an outcome names is in the cache's store."""

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        """`on_done` gets each request's index and outcome as it ends, on the caller's thread."""

    def is_prepared(self, cell: Cell) -> bool:
        """Whether the cell would run with nothing to install."""

    def warm(self, cells: Sequence[Cell]) -> None:
        """A hint that these cells will soon need a worker more. It returns at once, and installs nothing."""

    def close(self) -> None: ...
