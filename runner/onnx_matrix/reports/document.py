"""The one form of an answer: blocks of plain text, which each format lays out and escapes in its own way."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from onnx_matrix.record import Record

if TYPE_CHECKING:
    from onnx_matrix.collector.results import Result, Run
    from onnx_matrix.reports.result_view import ResultView
    from onnx_matrix.reports.timeline import Track

Tone = Literal["good", "bad", "unknown", "known", "quiet"]
"""`known` is a failure that decides nothing, such as an expected one."""
TONE_OF_EXIT_CODE: dict[int, Tone] = {0: "good", 1: "bad", 3: "unknown"}

Role = Literal["plain", "heading", "title", "detail", "point", "note", "log", "line"]
"""A `title` opens an entry, and its `detail`, `point` and `log` follow it. A `note` is one of a list.
A `line` is never wrapped, so that it can be pasted."""


class Text(Record):
    words: str
    role: Role = "plain"
    tone: Tone | None = None


class Code(Record):
    text: str


class Link(Record):
    label: str
    url: str


class Table(Record):
    headers: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    tones: tuple[Tone, ...] = ()
    """One for each row, or none."""
    links: tuple[tuple[str, str], ...] = ()
    """For each row its case and its cell, or none."""
    of_operators: bool = False
    """Each row starts with an operator, by which the grid can be filtered."""


class Node(Record):
    label: str
    note: str = ""
    kind: Literal["input", "constant", "operator", "output"] = "operator"
    sources: tuple[int, ...] = ()
    """The earlier nodes that feed it."""


class Graph(Record):
    nodes: tuple[Node, ...]


class Facts(Record):
    """Short values, by name."""

    values: dict[str, str]


class Statuses(Record):
    """Aligned rows, each with a name, a status, that status's tone, and a remark."""

    rows: tuple[tuple[str, str, Tone, str], ...]


class Step(Record):
    """What one step of an explanation found: a label, its sentence, and what belongs under that."""

    label: str
    text: Text
    more: tuple[Text | Code | Graph, ...] = ()


class Grid(Record):
    """Every case against every cell."""

    run: Run


class ErrorMaps(Record):
    """Each result's figures, with pictures of its errors. Only a format that shows them reads the tensors."""

    run: Run


class Timeline(Record):
    """The windows of failing releases."""

    tracks: tuple[Track, ...]


class Point(NamedTuple):
    """One release in a plot. It has no ratio where it has no interval."""

    label: str
    words: str = "not measured"
    ratio: float = 1.0
    interval: tuple[float, float] | None = None
    tone: Tone = "quiet"


class Plot(NamedTuple):
    """One measure over releases, as ratios to a baseline."""

    title: str
    limit: float
    points: tuple[Point, ...]


class Plots(NamedTuple):
    """Pictures that stand side by side. A table beside them must hold their numbers."""

    plots: tuple[Plot, ...]


class Failure(Record):
    """Results that went wrong in one way."""

    tone: Tone
    label: str
    cases: str
    cells: str
    count: int
    example: Result
    detail: str
    command: str
    log_title: str


class Failures(Record):
    """The distinct failures. Each format has room for another number of them."""

    total: int
    most_urgent: Callable[[int], list[Failure]]


ScreenBlock = Text | Code | Table | Graph | Facts | Statuses | Step | Grid
Summary = list[list[ScreenBlock]]
"""What fits on about one screen, as paragraphs. Empty ones are left out."""
Block = Text | Code | Link | Table | Graph | Grid | ErrorMaps | Timeline | Plots | Failures


class Section(Record):
    title: str
    blocks: tuple[Block, ...]
    anchor: str = ""
    """Its name in a page's address."""
    aside: str = ""
    interactive: bool = False
    """It is worth showing only where a result can be selected."""


class Decision(Record):
    tone: Tone
    headline: str
    lines: tuple[str, ...] = ()


class Check(NamedTuple):
    """A finding that is no result's verdict, for a format that lists tests."""

    group: str
    name: str
    tone: Tone
    message: str


class Document(Record):
    """A command's answer. The terminal shows the summary, and a report file shows the rest."""

    command: str
    summary: Summary
    decision: Decision
    scope: str
    """How many results, cases and cells it rests on."""
    warnings: tuple[str, ...]
    sections: tuple[Section, ...]
    view: ResultView
    checks: tuple[Check, ...] = ()
