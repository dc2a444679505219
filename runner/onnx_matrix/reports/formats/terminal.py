"""An answer's summary, laid out for a terminal."""

from onnx_matrix.reports.document import (
    Code,
    Facts,
    Graph,
    Grid,
    Role,
    ScreenBlock,
    Statuses,
    Step,
    Summary,
    Table,
    Text,
    Tone,
)
from onnx_matrix.reports.formats import text_grid
from onnx_matrix.reports.text import Screen, clean, shorten

_COLOURS: dict[Tone, str] = {
    "good": "green",
    "bad": "alarm",
    "unknown": "yellow",
    "known": "red",
    "quiet": "dim",
}
# What starts the first line, and each later one. Text in any other role is not wrapped.
_INDENTS: dict[Role, tuple[str, str]] = {
    "plain": ("", ""),
    "title": ("", "    "),
    "detail": ("  ", "  "),
    "point": ("  ", "    "),
    "note": ("", "  "),
    "log": ("  | ", "  |   "),
}
_STEP_MARGIN = " " * 12
_MAX_NODES = 9


def render(summary: Summary, screen: Screen) -> str:
    paragraphs = [_join(blocks, screen) for blocks in summary]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def _join(blocks: list[ScreenBlock], screen: Screen, margin: str = "") -> str:
    texts = [_block(block, screen, margin) for block in blocks]
    return "\n".join(text for text in texts if text)


def _block(block: ScreenBlock, screen: Screen, margin: str) -> str:
    match block:
        case Text():
            return _text(block, screen, margin)
        case Code():  # not in the margin, so that a long line has the most room
            return "\n".join(f"  {line}" for line in block.text.splitlines())
        case Facts():
            return _facts(block, screen)
        case Statuses():
            return _statuses(block, screen)
        case Step():
            return _step(block, screen)
        case Graph():
            return _operators(block, screen, margin)
        case Table():
            return _table(block)
        case Grid():
            return text_grid.render(block.run, screen)


def _text(text: Text, screen: Screen, margin: str) -> str:
    words = text.words
    if text.role == "log":
        words = shorten(words, 2 * screen.width - 20)
    if text.role in _INDENTS:
        first, later = _INDENTS[text.role]
        lines = screen.wrap(words, margin + later, margin + first)
    else:
        lines = margin + clean(words)
    if text.role == "heading":
        return screen.paint(lines, "bold")
    return screen.paint(lines, _COLOURS[text.tone]) if text.tone else lines


def _facts(facts: Facts, screen: Screen) -> str:
    width = max(map(len, facts.values)) + 2
    indent = " " * (width + 2)
    return "\n".join(screen.wrap(value, indent, f"  {name:<{width}}") for name, value in facts.values.items())


def _statuses(statuses: Statuses, screen: Screen) -> str:
    name_width = max(len(name) for name, _, _, _ in statuses.rows)
    status_width = max(len(status) for _, status, _, _ in statuses.rows)
    lines = []
    for name, status, tone, remark in statuses.rows:
        before_status = f"  {name:<{name_width}}  "
        before_remark = f"{before_status}{status:<{status_width}}  "
        indent = " " * min(len(before_remark), screen.width // 2)
        # Wrapped before it is painted, as a colour would count towards the width.
        after_status = screen.wrap(remark, indent, before_remark)[len(before_status) + len(status) :]
        lines.append(before_status + screen.paint(status, _COLOURS[tone]) + after_status)
    return "\n".join(lines)


def _step(step: Step, screen: Screen) -> str:
    """Lay the blocks out behind a margin, and put the label in the start of it."""
    lines = _join([step.text, *step.more], screen, _STEP_MARGIN)
    return screen.paint(step.label.ljust(len(_STEP_MARGIN)), "bold") + lines[len(_STEP_MARGIN) :]


def _operators(graph: Graph, screen: Screen, margin: str) -> str:
    """List the first few operators of a graph."""
    operators = [node for node in graph.nodes if node.kind == "operator"]
    shown = operators[:_MAX_NODES]
    width = max((len(node.label) for node in shown), default=0)
    lines = [shorten(clean(f"{margin}  {node.label:<{width}}  {node.note}"), screen.width) for node in shown]
    if len(operators) > len(shown):
        lines.append(f"{margin}  and {len(operators) - len(shown):,} more")
    return "\n".join(lines)


def _table(table: Table) -> str:
    """Lay out names and then columns of numbers. A header has one word a line, to keep it narrow."""
    from tabulate import tabulate

    headers = [header.replace(" ", "\n") for header in table.headers]
    alignments = ["left"] + ["right" for _ in headers[1:]]
    return tabulate(table.rows, headers, colalign=alignments)
