"""What screening tells of one model, and of many."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from onnx_matrix.generator import Sample
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

State = Literal["same", "different", "error", "crash", "timeout", "unsupported", "unavailable"]
# The cell is sound, and cannot try this one model.
_OF_ONE_MODEL = (Reason.FELL_BACK, Reason.NO_GPU_FEATURE)


class Screened(Record):
    """What a cell did with one model of a batch. Only a job of its own can turn that into a verdict."""

    state: State
    reason: str = ""
    detail: str = ""
    signal: str = ""

    @property
    def is_suspect(self) -> bool:
        return self.state in ("different", "error", "crash", "timeout")

    @property
    def is_failure_of_the_machine(self) -> bool:
        return self.state == "unavailable" and self.reason not in _OF_ONE_MODEL


class Suspect(Record):
    number: int
    sample: Sample
    result: Screened


@dataclass
class Tally:
    models: int = 0
    """Those that were screened: they gave the right outputs, or are suspects."""
    suspects: int = 0
    unsupported: int = 0
    unavailable: Counter[str] = field(default_factory=Counter)
    """By reason, the models that could not be tried."""
    operators: Counter[str] = field(default_factory=Counter)
    """How many of the screened models have each."""
    patterns: Counter[str] = field(default_factory=Counter)
    logged: int = 0
    """The models that were opened once more, to read which optimizers change them."""
    fired: Counter[str] = field(default_factory=Counter)
    """How many of those each optimizer changed. ONNX Runtime names no rewrite rule, only their groups."""
    optimizers: frozenset[str] = frozenset()
    """All that the runtime says that it ran. Empty where it does not say."""

    def count(self, sample: Sample, result: Screened) -> None:
        if result.state == "unavailable":
            self.unavailable[result.reason] += 1
        elif result.state == "unsupported":
            self.unsupported += 1
        else:
            self.models += 1
            self.operators.update(sample.operators)
            if sample.pattern:
                self.patterns[sample.pattern] += 1
            if result.is_suspect:
                self.suspects += 1

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            models=self.models + other.models,
            suspects=self.suspects + other.suspects,
            unsupported=self.unsupported + other.unsupported,
            unavailable=self.unavailable + other.unavailable,
            operators=self.operators + other.operators,
            patterns=self.patterns + other.patterns,
            logged=self.logged + other.logged,
            fired=self.fired + other.fired,
            optimizers=self.optimizers | other.optimizers,
        )


class Batch(Record):
    tally: Tally
    suspects: tuple[Suspect, ...] = ()
