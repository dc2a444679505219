"""A run in GitHub's Markdown, for a pull request or a step summary."""

import html
import re
from collections.abc import Iterator

from onnx_matrix.reports import coverage, grid, timeline
from onnx_matrix.reports.document import Block, Code, Graph, Table, legible, tail
from onnx_matrix.reports.outline import Failure, Outline
from onnx_matrix.reports.text import Screen, counted, fold_names, shorten

STEP_SUMMARY_LIMIT = 1 << 20
_MAX_FAILURES = 50
_MAX_ROWS = 100
_MAX_WARNINGS = 10
_SIGNS = {"good": "\u2705", "bad": "\u274c", "unknown": "\u26a0\ufe0f"}
_CUT = "The rest does not fit here. The HTML report has more.\n"
# GitHub makes links, mentions and emoji of such words after it has read the escapes, so only code is safe.
_ACTIVE = re.compile(r"@|://|www\.|#\d|gh-\d|:[\w+-]+:|\$", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#!]")


def render(outline: Outline, limit: int = STEP_SUMMARY_LIMIT) -> str:
    """At most `limit` bytes. It is cut between blocks, so that no table or code block is left open."""
    blocks = [f"{block}\n\n" for block in _blocks(outline)]
    if sum(len(block.encode()) for block in blocks) <= limit:
        return "".join(blocks)
    kept, room = [], limit - len(_CUT)
    for block in blocks:
        room -= len(block.encode())
        if room < 0:
            break
        kept.append(block)
    return "".join([*kept, _CUT]) if kept else ""


def _blocks(outline: Outline) -> Iterator[str]:
    decision = coverage.decision_with_gaps(outline)
    yield f"## {_SIGNS[decision.tone]} onnx-matrix: {text(decision.headline)}"
    yield from map(text, decision.lines)
    tally = "; ".join(f"{count:,} {label}" for label, count in outline.tally())
    yield text(f"{outline.scope()}: {tally}." if tally else f"{outline.scope()}.")
    yield from (text(f"Warning: {warning}") for warning in outline.warnings()[:_MAX_WARNINGS])
    for section in outline.diagnosis.sections if outline.diagnosis else ():
        yield f"### {text(section.title)}"
        yield from map(_block, section.blocks)
    if outline.run.results:
        yield "### Results"
        yield code(grid.render(outline.run, Screen(110)))
    if not outline.diagnosis and (lines := timeline.lines(outline)):
        rows = tuple(
            (fold_names(line.cases), line.series, w.last_good or "", w.span, w.first_good or "")
            for line in lines
            for w in line.windows
        )
        yield "### Windows, among the releases that were run"
        yield _table(Table(("Case", "On", "Passes before", "Fails", "Passes after"), rows))
    if operators := outline.by_operator():
        yield "### By operator"
        yield _table(operators)
    failures, more = outline.failures(_MAX_FAILURES)
    if failures:
        yield "### What did not pass"
        yield from map(_failure, failures)
    if more:
        yield f"And {counted(more, 'more distinct failure')}; the HTML report and the JSON have them all."


def _failure(failure: Failure) -> str:
    example = failure.example
    parts = [
        f"**{text(failure.label)}**: {text(failure.cases)} on {text(failure.cells)}",
        text(failure.said),
    ]
    if example.outcome.log.strip() and failure.tone in ("bad", "unknown"):
        log = code(tail(example.outcome.log, 2000))
        title = html.escape(" ".join(legible(failure.log_title).split()))
        parts.append(f"<details><summary>{title}</summary>\n\n{log}\n\n</details>")
    if failure.command:
        parts.append(code(failure.command))
    return "\n\n".join(filter(None, parts))


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Code():
            return code(block.text)
        case Graph(nodes):
            return code(
                "\n".join(
                    f"%{number} = {node.label}"
                    + (f"({', '.join(f'%{source}' for source in node.sources)})" if node.sources else "")
                    + f"  {node.note}".rstrip()
                    for number, node in enumerate(nodes)
                )
            )
    return text(block)


def _table(table: Table) -> str:
    lines = [[text(cell, in_table=True) for cell in row] for row in (table.headers, *table.rows[:_MAX_ROWS])]
    lines.insert(1, ["---"] * len(table.headers))
    more = len(table.rows) - _MAX_ROWS
    ending = f"\n\nAnd {counted(more, 'more row')}." if more > 0 else ""
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + ending


def text(plain: str, in_table: bool = False) -> str:
    """One line that is shown as it is written."""
    words = []
    for word in legible(shorten(plain, 1200)).split():
        if _ACTIVE.search(word):
            body = word.rstrip(".,;")
            fence = _fence(body, 1)
            inside = f" {body} " if "`" in body else body
            inside = inside.replace("|", "\\|") if in_table else inside
            words.append(f"{fence}{inside}{fence}{word[len(body) :]}")
        else:
            words.append(_MARKUP.sub(r"\\\g<0>", word))
    # At the start of a line these would begin a list or a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", " ".join(words))


def code(plain: str) -> str:
    body = legible(plain).strip("\n")
    fence = _fence(body, 3)
    return f"{fence}text\n{body}\n{fence}"


def _fence(body: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", body))])
