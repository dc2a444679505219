"""What all kinds of goal have in common."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from onnx_matrix.arrays import Array
from onnx_matrix.graph.proto import pb
from onnx_matrix.record import Record

# The inputs in which a sample differs from the first: arrays, or maps of them.
Changes = dict[str, Any]
_MAX_EXAMPLES = 3


class Candidate(Record):
    """Samples that are kept or dropped together."""

    samples: list[Changes]
    is_wanted: bool = False
    """Keep it if it runs, even if it reaches no new part."""


class Goal(Protocol):
    """Numbered parts of a model, such as one ensemble's leaves, and a way to tell which a run reached."""

    @property
    def watched(self) -> str:
        """The value in the graph that shows what was reached."""

    @property
    def parts(self) -> set[int]: ...

    def reached_by(self, values: list[Array]) -> set[int]:
        """Return the parts that were reached, given the watched value in each sample."""

    def candidates(self, missing: set[int]) -> Iterator[Candidate]:
        """Yield samples that may reach more, the most promising first. `missing` shrinks as they do."""

    def describe(self, missing: list[int]) -> str:
        """Name these parts, in words that can follow "Not reached:"."""


def label(node: "pb.NodeProto") -> str:
    """Name a node, by its first output if it has no name of its own."""
    if node.name:
        return f"{node.op_type} '{node.name}'"
    return f"the {node.op_type} that gives '{node.output[0]}'"


def examples(names: Sequence[str]) -> str:
    """List the first few names, in brackets."""
    more = ", ..." if len(names) > _MAX_EXAMPLES else ""
    return f"({', '.join(names[:_MAX_EXAMPLES])}{more})"
