"""The parts that a report file is made of. They hold plain text, which each format escapes in its own way."""

from dataclasses import dataclass, field
from typing import Literal

from onnx_matrix.printable import legible as legible

Tone = Literal["good", "bad", "unknown", "known", "quiet"]
"""`known` is a failure that decides nothing, such as an expected one."""


def tail(log: str, length: int) -> str:
    """The end of a log, which is where a runtime says why it stopped."""
    return log if len(log) <= length else f"...{log[-length:]}"


@dataclass(frozen=True)
class Decision:
    tone: Tone
    headline: str
    lines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    headers: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    tones: tuple[Tone, ...] = ()
    """One for each row, or none."""
    links: tuple[tuple[str, str], ...] = ()
    """For each row the case and the cell that it tells of, or none."""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Node:
    label: str
    note: str = ""
    kind: Literal["input", "constant", "operator", "output"] = "operator"
    sources: tuple[int, ...] = ()
    """The earlier nodes that feed it."""


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]


Block = str | Table | Code | Graph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Diagnosis:
    """What `bisect`, `explain` or `qualify` concluded from a run."""

    command: str
    decision: Decision
    sections: tuple[Section, ...] = ()
    changes: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    """For `qualify`: by case and cell, the kind of change and a sentence on it."""
    operators: Table | None = None
