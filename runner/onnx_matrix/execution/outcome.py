"""What is asked of a cell, and what comes back."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import field

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.values import Values
from onnx_matrix.worker.protocol import JobKind, State

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Comparison, SpeedRequest

T = TypeVar("T")
DEFAULT_TIMEOUT = 300.0
_LOG_TAIL_LENGTH = 8000


class Limits(Record):
    timeout: float = DEFAULT_TIMEOUT
    """Seconds at native speed to open a model and run it once, and as many for the later runs of its case."""
    jobs: int | None = None
    memory: int | None = None
    """Bytes for one job."""


class Request(Record):
    cell: Cell
    case: Case
    fresh: bool = False
    """Run even if the outcome is stored."""
    store: bool = True
    """Store the outcome. Probes that will never be asked again do not."""
    kind: JobKind = "run"
    """`optimizers` lists the runtime's optimizers, and `script` runs a script. Both give an `answer`.
    So does a `batch`, whose request `batches.py` makes."""
    arguments: tuple[str, ...] = ()
    """For a script: its file, which lies beside the model, and then its own arguments.
    For a timed job: the core to keep to, if any."""
    timeout: float | None = None
    twice: bool = False
    """If the case has only one data set, run that again in the same session."""

    @property
    def has_second_run(self) -> bool:
        return self.twice and len(self.case.data_sets) == 1


class Outcome(Record):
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
    signal: str = ""
    """The name of the signal that the job died of, where that is its reason."""
    generator: str = ""
    """For a model with random nodes, a fingerprint that two runs share only if they drew alike."""
    second_run: Values | None = None
    """The outputs of a case's only data set when the session ran it again."""
    second_generator: str = ""
    """As `generator`, for the draws up to and including those of `second_run`."""
    further_run: Values | None = None
    """On several threads, other outputs that the session gave when it ran its last inputs yet again."""
    first_seconds: float = 0.0
    """The part of `seconds` up to the end of the first run, where others followed."""
    ends_in_further_run: bool = False
    """A `further_run` has been put in place of the run that it repeats, as the worse of the two."""

    def came_within(self, limit: float) -> bool:
        """Whether the first run and the later ones each kept to this many seconds."""
        return max(self.first_seconds, self.seconds - self.first_seconds) <= limit

    @property
    def emulated(self) -> bool:
        return "emulated" in self.ran

    @property
    def emulation(self) -> str:
        """How a report marks this outcome: `emulated`, `under Wine`, `on SwiftShader`, or not at all."""
        if self.ran.get("via") == "wine":
            return "under Wine"
        if self.emulated and "adapter" in self.ran:
            return "on SwiftShader"
        return "emulated" if self.emulated else ""

    @property
    def runs(self) -> tuple[Values, ...]:
        """The outputs of every run that finished, in order."""
        added = [run for run in (self.second_run, self.further_run) if run is not None]
        return (*self.outputs, *added)

    def failed_in_second_run(self, case: Case) -> bool:
        """Whether the session ran the case's only data set, and failed when it ran that again."""
        if self.state in ("ok", "unavailable") or self.second_run is not None:
            return False
        return len(self.outputs) == len(case.data_sets) == 1


def unavailable(error: Unavailable | OSError) -> Outcome:
    """Return the outcome of a request that this error kept from running."""
    cause = from_os_error(error) if isinstance(error, OSError) else error
    log_tail = cause.log[-_LOG_TAIL_LENGTH:]
    return Outcome("unavailable", reason=cause.reason, detail=cause.detail, log=log_tail)


def from_os_error(error: OSError) -> Unavailable:
    if storage.is_full(error):
        remedy = "Free some space, run `onnx-matrix cache prune`, or move ONNX_MATRIX_CACHE."
        return Unavailable(Reason.DISK_FULL, f"The disk that holds {storage.cache_root()} is full. {remedy}")
    return Unavailable(Reason.SYSTEM_ERROR, f"The system refused: {error}.")


class Interner:
    """Makes outcomes share what they have in common, so that memory goes with the distinct results."""

    def __init__(self) -> None:
        self._known: dict[object, Any] = {}

    def intern(self, outcome: Outcome) -> Outcome:
        """Return an equal outcome, made of earlier outcomes' objects where they are equal."""
        outputs_digest = hashlib.sha256(msgspec.json.encode(outcome.outputs)).digest()
        outputs = self._first(("outputs", outputs_digest), outcome.outputs)
        is_repeated = outputs == (outcome.second_run,)
        return replace(
            outcome,
            state=self._first(outcome.state, outcome.state),
            outputs=outputs,
            second_run=outputs[0] if is_repeated else outcome.second_run,
            detail=self._first(outcome.detail, outcome.detail),
            log=self._first(outcome.log, outcome.log),
            ran=self._first(("ran", *outcome.ran.items()), outcome.ran),
            packages=self._first(outcome.packages, outcome.packages),
            answer=outcome.answer or self._first(("no answer",), outcome.answer),  # one empty dict for all
        )

    def _first(self, key: object, value: T) -> T:
        """Return the first value that was given with this key."""
        first: T = self._known.setdefault(key, value)
        return first


class Capacity(NamedTuple):
    """How many of one cell's jobs a runner can run at once."""

    jobs: int
    """On one machine."""
    machines: int = 1
    is_queued: bool = False
    """Whether a call of `run_many` waits behind the jobs of another thread's, as on a cluster or a GPU."""


OnDone = Callable[[int, Outcome], None]


class Runner(Protocol):
    """Runs requests somewhere. Every blob that a request or an outcome names is in the cache's store."""

    def run_many(self, requests: Sequence[Request], on_done: OnDone | None = None) -> list[Outcome]:
        """Return the outcomes in order. `on_done` gets each, with its index, as it ends, on this thread.

        Several threads may call this at once, if the environments that they share have already run a job.
        """

    def capacity(self, cell: Cell) -> Capacity: ...

    def abort(self) -> None:
        """End the jobs of every thread, whose calls then raise `Stopped`. Later calls work as before."""

    def compare_speed(self, request: "SpeedRequest") -> "Comparison":
        """Measure the two sides in turns on one machine, with no other job running. Nothing is cached."""

    def is_prepared(self, cell: Cell) -> bool:
        """Whether the cell would run with nothing to install."""

    def warm(self, cells: Sequence[Cell], workers: int = 1) -> None:
        """Hint that each cell will soon need this many workers. It returns at once, and installs nothing."""

    def close(self) -> None: ...
