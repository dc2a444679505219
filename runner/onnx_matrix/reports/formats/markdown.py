"""A document in GitHub's Markdown, for a pull request or a step summary."""

import html
import re
from collections.abc import Iterator

from onnx_matrix.printable import legible
from onnx_matrix.reports.document import (
    Block,
    Code,
    Document,
    ErrorMaps,
    Failure,
    Failures,
    Graph,
    Grid,
    Link,
    Plots,
    Table,
    Text,
    Timeline,
)
from onnx_matrix.reports.formats import text_grid
from onnx_matrix.reports.messages import tail
from onnx_matrix.reports.text import Screen, counted, fold_names, shorten

STEP_SUMMARY_LIMIT = 1 << 20
_MAX_FAILURES = 50
_MAX_ROWS = 100
_MAX_WARNINGS = 10
_GRID_WIDTH = 110
_SIGNS = {"good": "\u2705", "bad": "\u274c", "unknown": "\u26a0\ufe0f"}
_CUT = "The rest does not fit here. The HTML report has more.\n"
# GitHub makes links, mentions and emoji of such words after it has read the escapes, so only code is safe.
_ACTIVE = re.compile(r"@|://|www\.|#\d|gh-\d|:[\w+-]+:|\$", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#!]")
# At the start of a line these would begin a list or a rule.
_LINE_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def render(document: Document, limit: int = STEP_SUMMARY_LIMIT) -> str:
    """Return at most `limit` bytes, cut between paragraphs so that no table or code block is left open."""
    paragraphs = [f"{paragraph}\n\n" for paragraph in _paragraphs(document)]
    if sum(len(paragraph.encode()) for paragraph in paragraphs) <= limit:
        return "".join(paragraphs)
    kept = []
    room = limit - len(_CUT)
    for paragraph in paragraphs:
        room -= len(paragraph.encode())
        if room < 0:
            break
        kept.append(paragraph)
    return "".join([*kept, _CUT]) if kept else ""


def _paragraphs(document: Document) -> Iterator[str]:
    decision = document.decision
    yield f"## {_SIGNS[decision.tone]} onnx-matrix: {text(decision.headline)}"
    yield from map(text, decision.lines)
    tally = "; ".join(f"{count:,} {label}" for label, count in document.view.tally())
    yield text(f"{document.scope}: {tally}." if tally else f"{document.scope}.")
    for warning in document.warnings[:_MAX_WARNINGS]:
        yield text(f"Warning: {warning}")
    for section in document.sections:
        if section.interactive:
            continue
        yield f"### {text(section.title)}"
        if section.aside:
            yield text(section.aside)
        for block in section.blocks:
            yield from _block(block)


def _block(block: Block) -> list[str]:
    match block:
        case Text():
            return [text(block.words)]
        case Code():
            return [code(block.text)]
        case Link():
            return [text(f"{block.label}: {block.url}")]
        case Table():
            return [_table(block)]
        case Graph():
            return [code(_listing(block))]
        case Grid():
            return [code(text_grid.render(block.run, Screen(_GRID_WIDTH)))]
        case ErrorMaps() | Plots():  # they are pictures
            return []
        case Timeline():
            return [_table(_windows(block))]
        case Failures():
            return _failures(block)


def _listing(graph: Graph) -> str:
    """Write a graph as one assignment for each node."""
    lines = []
    for number, node in enumerate(graph.nodes):
        call = node.label
        if node.sources:
            sources = ", ".join(f"%{source}" for source in node.sources)
            call += f"({sources})"
        lines.append(f"%{number} = {call}  {node.note}".rstrip())
    return "\n".join(lines)


def _windows(timeline: Timeline) -> Table:
    rows = []
    for track in timeline.tracks:
        cases = fold_names(track.cases)
        for window in track.windows:
            rows.append((cases, track.series, window.last_good or "", window.span, window.first_good or ""))
    return Table(("Case", "On", "Passes before", "Fails", "Passes after"), tuple(rows))


def _failures(failures: Failures) -> list[str]:
    paragraphs = [_failure(failure) for failure in failures.most_urgent(_MAX_FAILURES)]
    if failures.total > _MAX_FAILURES:
        more = counted(failures.total - _MAX_FAILURES, "more distinct failure")
        paragraphs.append(f"And {more}; the HTML report and the JSON have them all.")
    return paragraphs


def _failure(failure: Failure) -> str:
    parts = [f"**{text(failure.label)}**: {text(failure.cases)} on {text(failure.cells)}"]
    if detail := text(failure.detail):
        parts.append(detail)
    log = failure.example.outcome.log
    if log.strip() and failure.tone in ("bad", "unknown"):
        title = html.escape(" ".join(legible(failure.log_title).split()))
        parts.append(f"<details><summary>{title}</summary>\n\n{code(tail(log, 2000))}\n\n</details>")
    if failure.command:
        parts.append(code(failure.command))
    return "\n\n".join(parts)


def _table(table: Table) -> str:
    lines = [_row(table.headers), "|" + " --- |" * len(table.headers)]
    lines += map(_row, table.rows[:_MAX_ROWS])
    if len(table.rows) > _MAX_ROWS:
        lines += ["", f"And {counted(len(table.rows) - _MAX_ROWS, 'more row')}."]
    return "\n".join(lines)


def _row(values: tuple[str, ...]) -> str:
    inside = " | ".join(text(value, in_table=True) for value in values)
    return f"| {inside} |"


def text(plain: str, in_table: bool = False) -> str:
    """Escape text into one line that is shown as it is written."""
    words = []
    for word in legible(shorten(plain, 1200)).split():
        if _ACTIVE.search(word):
            words.append(_code_span(word, in_table))
        else:
            words.append(_MARKUP.sub(r"\\\g<0>", word))
    return _LINE_START.sub(r"\1\\", " ".join(words))


def _code_span(word: str, in_table: bool) -> str:
    """Put a word in backticks, and the punctuation that ends it after them."""
    body = word.rstrip(".,;:")
    punctuation = word[len(body) :]
    fence = _fence(body, 1)
    if "`" in body:
        body = f" {body} "
    if in_table:
        body = body.replace("|", "\\|")
    return f"{fence}{body}{fence}{punctuation}"


def code(plain: str) -> str:
    body = legible(plain).strip("\n")
    fence = _fence(body, 3)
    return f"{fence}text\n{body}\n{fence}"


def _fence(body: str, least: int) -> str:
    """Return a run of backticks that is longer than any in `body`."""
    longest = max(map(len, re.findall("`+", body)), default=0)
    return "`" * max(least, longest + 1)
