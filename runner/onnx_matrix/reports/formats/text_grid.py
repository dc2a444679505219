"""The grid of cases against cells as text, folded until it fits the screen.

Releases are the columns, and each platform or option has a section of rows. Neighbouring releases with
equal results share a column; cases with equal results share a row. Where that is still too wide, each
release gets one character.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import NamedTuple
from unicodedata import east_asian_width

from onnx_matrix.collector.results import Result, Run
from onnx_matrix.printable import COLOUR
from onnx_matrix.record import Record
from onnx_matrix.reports.text import Screen, clean, counted, distinct, shorten
from onnx_matrix.versions import oldest_first

_MAX_ROWS = 30
_MAX_NAMED_CASES = 15
_LABEL_WIDTH = 30
_INDENT = "  "
_COLUMN_GAP = "  "
_SUFFIXES = {"*": "* as expected", "!": "! not as expected"}


class Mark(Record):
    word: str
    sign: str
    colour: str
    meaning: str = ""


_PASS = Mark("pass", ".", "green")
_PASS_ALONE = Mark("pass~", "~", "green", "a pass that rests on the runtime alone")
_BLANK = Mark("", " ", "dim")
_GOLDEN = Mark("golden", "g", "dim", "the golden itself, not counted")
_MARKS = {
    "pass": _PASS,
    "mismatch": Mark("MISMATCH", "M", "alarm"),
    "error": Mark("ERROR", "E", "alarm"),
    "crash": Mark("CRASH", "C", "alarm"),
    "timeout": Mark("TIMEOUT", "T", "alarm"),
    "unsupported": Mark("unsupp.", "u", "yellow", "unsupported"),
    "unavailable": Mark("not run", "-", "yellow"),
    "inconclusive": Mark("inconcl.", "?", "yellow", "inconclusive"),
}


@dataclass
class _Section:
    title: str
    marks: dict[str, dict[str, Mark]]
    """By case, then by version."""


class _Row(NamedTuple):
    label: str
    marks: Sequence[Mark]


class _Table(NamedTuple):
    text: str
    width: int
    legend: set[str]


def render(run: Run, screen: Screen) -> str:
    parts = []
    legend: set[str] = set()
    for runtime, sections in _sections_by_runtime(run).items():
        cells = oldest_first(cell for cell in run.plan.cells if cell.runtime == runtime)
        versions = distinct(cell.version for cell in cells)
        tables = [_in_words(versions, sections, screen)]
        if tables[0].width > screen.width:
            tables = list(_in_signs(versions, sections, screen))
        for table in tables:
            parts.append(table.text)
            legend |= table.legend
    if legend:
        # No-break spaces keep each entry on one line.
        entries = "   ".join(entry.replace(" ", "\xa0") for entry in sorted(legend))
        parts.append(screen.paint(screen.wrap(entries).replace("\xa0", " "), "dim"))
    return "\n\n".join(parts)


def _sections_by_runtime(run: Run) -> dict[str, list[_Section]]:
    emulated = {result.cell: result.outcome.emulation for result in run.results if result.outcome.emulated}
    by_runtime: dict[str, list[_Section]] = {}
    by_series: dict[str, _Section] = {}
    for cell in run.plan.cells:
        if cell.series not in by_series:
            by_series[cell.series] = _Section(cell.series, {})
            by_runtime.setdefault(cell.runtime, []).append(by_series[cell.series])
        if cell in emulated:
            by_series[cell.series].title = f"{cell.series} ({emulated[cell]})"
    by_cell = {cell: by_series[cell.series] for cell in run.plan.cells}
    for result in (*run.results, *run.golden_cells):
        by_cell[result.cell].marks.setdefault(result.case, {})[result.cell.version] = _mark(result)
    return by_runtime


def _mark(result: Result) -> Mark:
    if result.is_golden:
        return _GOLDEN
    mark = _PASS_ALONE if result.verdict.unwitnessed else _MARKS[result.status]
    if result.excused:
        return replace(mark, colour="dim")
    if result.expectation and result.expectation.status != "pass":
        if result.expected:
            return Mark(f"{mark.word.lower()}*", mark.sign.lower(), "red", mark.meaning)
        if result.is_finding:
            return Mark(f"{mark.word.upper()}!", "!", "alarm", mark.meaning)
    return mark


def _in_words(versions: list[str], sections: list[_Section], screen: Screen) -> _Table:
    """Draw one table with a word for each result, and one column for neighbouring releases that agree."""
    columns = _equal_neighbours(versions, sections)
    firsts = [column[0] for column in columns]
    head = [firsts]
    legend = set()
    if len(columns) < len(versions):
        head.append([f"..{column[-1]}" if len(column) > 1 else "" for column in columns])
        legend.add("a span holds only the releases that were run")

    def write_marks(marks: Sequence[Mark]) -> list[str]:
        for mark in marks:
            if mark.meaning:
                legend.add(f"{mark.word.rstrip('*!').lower()} = {mark.meaning}")
            if suffix := _SUFFIXES.get(mark.word[-1:]):
                legend.add(suffix)
        return [screen.paint(mark.word, mark.colour) for mark in marks]

    text, width = _draw(head, firsts, sections, write_marks, screen)
    return _Table(text, width, legend)


def _equal_neighbours(versions: list[str], sections: list[_Section]) -> list[list[str]]:
    """Group neighbouring versions on which every case has the same mark."""
    distinct_rows = {}
    for section in sections:
        for marks in section.marks.values():
            distinct_rows[tuple(marks.items())] = marks

    def column(version: str) -> list[Mark | None]:
        return [marks.get(version) for marks in distinct_rows.values()]

    return [list(same) for _, same in groupby(versions, column)]


def _in_signs(versions: list[str], sections: list[_Section], screen: Screen) -> Iterator[_Table]:
    """Draw as many tables as it takes, with one character for each result."""
    room = screen.width - _LABEL_WIDTH - len(_INDENT) - 2
    gap = " " if 2 * len(versions) <= room else ""
    legend = {"versions read downwards"}

    def write_marks(marks: Sequence[Mark]) -> list[str]:
        legend.update(map(_explain_sign, set(marks) - {_BLANK}))
        return [gap.join(screen.paint(mark.sign, mark.colour) for mark in marks)]

    for start in range(0, len(versions), room):
        band = versions[start : start + room]
        head = [[gap.join(line)] for line in _downwards(band)]
        text, width = _draw(head, band, sections, write_marks, screen)
        yield _Table(text, width, legend)


def _explain_sign(mark: Mark) -> str:
    if mark.sign == "!":
        return _SUFFIXES["!"]
    entry = f"{mark.sign} {mark.meaning or mark.word.lower().rstrip('*')}"
    return f"{entry}, as expected" if mark.word.endswith("*") else entry


def _downwards(versions: list[str]) -> Iterator[tuple[str, ...]]:
    """Give the lines of a head in which each version is a column of characters, with their dots in line."""
    components = [version.split(".") if version[0].isdigit() else [] for version in versions]
    widths = [max(map(len, same)) for same in zip_longest(*components, fillvalue="")]
    columns = []
    for version, own in zip(versions, components, strict=True):
        columns.append(".".join(map(str.ljust, own, widths)) if own else shorten(version, 12))
    return zip_longest(*columns, fillvalue=" ")


def _draw(
    head: list[list[str]],
    versions: list[str],
    sections: list[_Section],
    write_marks: Callable[[Sequence[Mark]], list[str]],
    screen: Screen,
) -> tuple[str, int]:
    """Return the table and its width."""
    # A lone section with a short title has it in the corner. Others have a line for theirs.
    has_titles = len(sections) > 1 or len(sections[0].title) > _LABEL_WIDTH
    indent = _INDENT if has_titles else ""
    rows = [["", *line] for line in head]
    if not has_titles:
        rows[0][0] = sections[0].title
    titles: dict[int, str] = {}
    for section in sections:
        section_rows = _rows(section, versions)
        if has_titles and section_rows:
            titles[len(rows)] = screen.paint(shorten(section.title, screen.width), "bold")
        rows += [[indent + row.label, *write_marks(row.marks)] for row in section_rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    rule = _COLUMN_GAP.join("-" * width for width in widths)
    lines = []
    for number, row in enumerate(rows):
        if number == len(head):
            lines.append(rule)
        if number in titles:
            lines.append(titles[number])
        padded = [text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        lines.append(_COLUMN_GAP.join(padded).rstrip())
    return "\n".join(lines), len(rule)


def _width(text: str) -> int:
    """Count the terminal's columns, of which a character of Chinese or Japanese takes two."""
    return sum(2 if east_asian_width(letter) in ("W", "F") else 1 for letter in COLOUR.sub("", text))


def _rows(section: _Section, versions: list[str]) -> list[_Row]:
    """Give a row for each case, or for the cases that share their marks. Those that pass come last."""
    alike: dict[tuple[Mark, ...], list[str]] = {}
    for case, by_version in section.marks.items():
        alike.setdefault(tuple(by_version.get(version, _BLANK) for version in versions), []).append(case)
    alike.pop((_BLANK,) * len(versions), None)
    not_passing = sum(len(cases) for marks, cases in alike.items() if not _all_pass(marks))
    rows = []
    for marks in sorted(alike, key=_all_pass):
        cases = alike[marks]
        if len(cases) > 1 and len(alike) == 1:
            rows.append(_Row(f"all {len(cases):,} cases", marks))
        elif len(cases) > 1 and _all_pass(marks):
            rows.append(_Row(counted(len(cases), "other case"), marks))
        elif len(cases) == 1 or not_passing <= _MAX_NAMED_CASES:
            rows += [_Row(_label(case, section, _LABEL_WIDTH), marks) for case in cases]
        else:
            more = f" +{len(cases) - 1}"
            rows.append(_Row(_label(cases[0], section, _LABEL_WIDTH - len(more)) + more, marks))
    if len(rows) <= _MAX_ROWS:
        return rows
    kept = sorted(rows, key=_importance)[:_MAX_ROWS]
    kept.sort(key=lambda row: _all_pass(row.marks))
    return [*kept, _Row(f"({len(rows) - _MAX_ROWS} more rows not shown)", [_BLANK] * len(versions))]


def _importance(row: _Row) -> tuple[bool, bool]:
    """Give a key that sorts first the row of all that pass, which says the most, and then findings."""
    has_finding = any(mark.colour == "alarm" for mark in row.marks)
    return not _all_pass(row.marks), not has_finding


def _label(case: str, section: _Section, length: int) -> str:
    """Return the case's name, shortened unless that would make it read as another's."""
    short = shorten(clean(case), length)
    if len(case) <= length:
        return short
    others = (other for other in section.marks if other != case)
    return clean(case) if any(shorten(clean(other), length) == short for other in others) else short


def _all_pass(marks: Sequence[Mark]) -> bool:
    return all(mark in (_PASS, _BLANK) for mark in marks)
