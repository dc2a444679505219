"""The grid of cases against cells, folded until it fits the screen.

Releases are the columns, and each platform or option has a section of rows. Neighbouring releases with
equal results share a column; cases with equal results share a row.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tabulate import tabulate

from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result, Run
from onnx_matrix.reports.text import Screen, clean, counted, ordered, series_of, shorten

_MOST_ROWS = 30
_LABEL = 30
# Stands for two spaces, which tabulate would strip.
_INDENT = "\N{OPEN BOX}" * 2


@dataclass(frozen=True)
class Mark:
    word: str
    sign: str
    colour: str
    meaning: str = ""


_PASS = Mark("pass", ".", "green")
_BLANK = Mark("", "", "dim")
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


def _mark(result: Result) -> Mark:
    mark = _GOLDEN if result.is_golden else _MARKS[result.status]
    if result.excused:
        return Mark(mark.word, mark.sign, "dim")
    if result.expectation and result.expectation.status != "pass":
        if result.expected:
            return Mark(f"{mark.word.lower()}*", f"{mark.sign.lower()}*", "red")
        return Mark(f"{mark.word.upper()}!", f"{mark.sign}!", "alarm")
    return mark


@dataclass
class _Section:
    title: str
    marks: dict[str, dict[str, Mark]]
    """By case, then by version."""


Column = list[str]


def render(run: Run, screen: Screen) -> str:
    by_runtime: dict[str, dict[str, _Section]] = {}
    emulated = {result.cell for result in run.results if result.outcome.emulated}
    for cell in run.plan.cells:
        sections = by_runtime.setdefault(cell.runtime, {})
        section = sections.setdefault(series_of(cell), _Section(series_of(cell), {}))
        section.title = f"{series_of(cell)} (emulated)" if cell in emulated else section.title
    homes = {cell: by_runtime[cell.runtime][series_of(cell)] for cell in run.plan.cells}
    for result in (*run.results, *run.golden_cells):
        homes[result.cell].marks.setdefault(result.case, {})[result.cell.version] = _mark(result)
    tables, used = [], set()
    for runtime, sections in by_runtime.items():
        cells = [cell for cell in run.plan.cells if cell.runtime == runtime]
        for table, marks in _tables(cells, list(sections.values()), screen):
            tables.append(table)
            used |= marks
    folded = any(re.search(r" (\.\.\w|to\b)", table.partition("\n--")[0]) for table in tables)
    return "\n\n".join(tables) + _legend(used, folded, screen)


def _tables(
    cells: list[Cell], sections: list[_Section], screen: Screen
) -> list[tuple[str, set[tuple[Mark, bool]]]]:
    """Words if they fit; else signs; else signs in several bands."""
    versions = list(dict.fromkeys(cell.version for cell in ordered(cells)))
    rows = list({tuple(marks.items()): marks for s in sections for marks in s.marks.values()}.values())
    columns = [list(same) for _, same in groupby(versions, lambda v: [marks.get(v) for marks in rows])]
    table = _table(columns, sections, screen, words=True)
    if _fits(table[0], screen):
        return [table]
    bands = []
    while columns:
        take = min(len(columns), screen.width // 5)
        while take > 1 and not _fits(_table(columns[:take], sections, screen, words=False)[0], screen):
            take -= 1
        bands.append(_table(columns[:take], sections, screen, words=False))
        columns = columns[take:]
    return bands


def _fits(table: str, screen: Screen) -> bool:
    rule = next(line for line in table.splitlines() if line.startswith("--"))
    return len(rule) <= screen.width


def _table(
    columns: list[Column], sections: list[_Section], screen: Screen, words: bool
) -> tuple[str, set[tuple[Mark, bool]]]:
    titled = len(sections) > 1 or len(sections[0].title) > _LABEL
    body: list[list[str]] = []
    titles: dict[int, str] = {}
    used = set()
    for section in sections:
        rows = _rows(section, columns)
        if titled and rows:
            titles[len(body)] = screen.paint(shorten(section.title, screen.width), "bold")
        for label, marks in rows:
            used |= {(mark, words) for mark in marks}
            texts = [screen.paint(mark.word if words else mark.sign, mark.colour) for mark in marks]
            body.append([f"{_INDENT * titled}{label}", *texts])
    headers = ["" if titled else sections[0].title, *(_header(column, words) for column in columns)]
    head, *lines = _drawn(headers, body)
    for number in sorted(titles, reverse=True):
        lines.insert(number, titles[number])
    return "\n".join([head, *lines]), used


def _drawn(headers: list[str], body: list[list[str]]) -> list[str]:
    """The head with its rule, then a line for each row."""
    # Headers go in as rows, since tabulate pads real ones wider than a narrow column can afford.
    parts = [header.split("\n") for header in headers]
    height = max(map(len, parts))
    top = [[part[line] if line < len(part) else "" for part in parts] for line in range(height)]
    rule, *lines, _ = tabulate([*top, *body], disable_numparse=True).split("\n")
    lines = [line.replace(_INDENT, "  ", 1) if line.startswith(_INDENT) else line for line in lines]
    return ["\n".join([*lines[:height], rule]), *lines[height:]]


def _header(column: Column, words: bool) -> str:
    if words:
        return column[0] if len(column) == 1 else f"{column[0]}\n..{column[-1]}"
    ends = [column[0]] if len(column) == 1 else [column[0], column[-1]]
    halves = [(".".join(parts[:2]), ".".join(["", *parts[2:]])) for parts in (end.split(".") for end in ends)]
    return "\nto\n".join("\n".join(half) for half in halves)


def _rows(section: _Section, columns: list[Column]) -> list[tuple[str, Sequence[Mark]]]:
    alike: dict[tuple[Mark, ...], list[str]] = {}
    for case, marks in section.marks.items():
        alike.setdefault(tuple(marks.get(column[0], _BLANK) for column in columns), []).append(case)
    alike.pop((_BLANK,) * len(columns), None)
    few = sum(map(len, alike.values())) <= 12
    rows: list[tuple[str, Sequence[Mark]]] = []
    for row, cases in sorted(alike.items(), key=lambda entry: _is_quiet(entry[0])):
        if len(cases) > 1 and (len(alike) == 1 or _is_quiet(row)):
            rows.append(
                (f"all {len(cases):,} cases" if len(alike) == 1 else counted(len(cases), "other case"), row)
            )
        elif few or len(cases) == 1:
            rows += [(shorten(clean(case), _LABEL), row) for case in cases]
        else:
            more = f" +{len(cases) - 1}"
            rows.append((shorten(clean(cases[0]), _LABEL - len(more)) + more, row))
    if len(rows) > _MOST_ROWS:
        rows.sort(key=lambda entry: not any(mark.colour == "alarm" for mark in entry[1]))
        rows[_MOST_ROWS:] = [(f"({len(rows) - _MOST_ROWS} more rows not shown)", [_BLANK] * len(columns))]
    return rows


def _is_quiet(row: Sequence[Mark]) -> bool:
    return all(mark in (_PASS, _BLANK) for mark in row)


def _legend(used: set[tuple[Mark, bool]], folded: bool, screen: Screen) -> str:
    entries = {"a span holds only the releases that were run"} if folded else set()
    for mark, words in used:
        plain = mark.word.rstrip("*!").lower()
        meaning = next((known.meaning for known in (*_MARKS.values(), _GOLDEN) if known.word == plain), "")
        if not words and plain:
            entries.add(f"{mark.sign.rstrip('*!')} {meaning or plain}")
        elif meaning:
            entries.add(f"{plain} = {meaning}")
        entries |= {"* as expected"} if mark.word.endswith("*") else set()
        entries |= {"! not as expected"} if mark.word.endswith("!") else set()
    text = "   ".join(entry.replace(" ", "\xa0") for entry in sorted(entries))
    return "\n\n" + screen.paint(screen.wrap(text).replace("\xa0", " "), "dim") if entries else ""
