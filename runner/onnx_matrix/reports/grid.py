"""The grid of cases against cells, folded until it fits the screen.

Releases are the columns, and each platform or option has a section of rows. Neighbouring releases with
equal results share a column; cases with equal results share a row. Where that is still too wide, each
release gets one character.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from tabulate import tabulate

from onnx_matrix.collector import Result, Run
from onnx_matrix.reports.text import Screen, clean, counted, ordered, shorten

_MAX_ROWS = 30
_LABEL = 30
# Stands for a space that tabulate would strip.
_SPACE = "\N{OPEN BOX}"
_INDENT = _SPACE * 2
_SUFFIXES = {"*": ["* as expected"], "!": ["! not as expected"]}


@dataclass(frozen=True)
class Mark:
    word: str
    sign: str
    colour: str
    meaning: str = ""


_PASS = Mark("pass", ".", "green")
_BLANK = Mark("", _SPACE, "dim")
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
    if result.is_golden:
        return _GOLDEN
    mark = _MARKS[result.status]
    if result.excused:
        return replace(mark, colour="dim")
    if result.expectation and result.expectation.status != "pass":
        if result.expected:
            return Mark(f"{mark.word.lower()}*", mark.sign.lower(), "red", mark.meaning)
        if result.is_finding:
            return Mark(f"{mark.word.upper()}!", "!", "alarm", mark.meaning)
    return mark


@dataclass
class _Section:
    title: str
    marks: dict[str, dict[str, Mark]]
    """By case, then by version."""


def render(run: Run, screen: Screen) -> str:
    by_runtime: dict[str, dict[str, _Section]] = {}
    emulated = {result.cell for result in run.results if result.outcome.emulated}
    for cell in run.plan.cells:
        sections = by_runtime.setdefault(cell.runtime, {})
        section = sections.setdefault(cell.series, _Section(cell.series, {}))
        section.title = f"{cell.series} (emulated)" if cell in emulated else section.title
    homes = {cell: by_runtime[cell.runtime][cell.series] for cell in run.plan.cells}
    for result in (*run.results, *run.golden_cells):
        homes[result.cell].marks.setdefault(result.case, {})[result.cell.version] = _mark(result)
    tables: list[str] = []
    legend: set[str] = set()
    for runtime, sections in by_runtime.items():
        cells = ordered(cell for cell in run.plan.cells if cell.runtime == runtime)
        versions = list(dict.fromkeys(cell.version for cell in cells))
        own = list(sections.values())
        worded = _in_words(versions, own, screen)
        for table in [worded] if worded.width <= screen.width else _in_signs(versions, own, screen):
            tables.append(table.text)
            legend |= table.legend
    text = "   ".join(entry.replace(" ", "\xa0") for entry in sorted(legend))
    return "\n\n".join([*tables, *[screen.paint(screen.wrap(text).replace("\xa0", " "), "dim")] * bool(text)])


@dataclass(frozen=True)
class _Table:
    text: str
    width: int
    legend: set[str]


def _in_words(versions: list[str], sections: list[_Section], screen: Screen) -> _Table:
    rows = list({tuple(marks.items()): marks for s in sections for marks in s.marks.values()}.values())
    columns = [list(same) for _, same in groupby(versions, lambda v: [marks.get(v) for marks in rows])]
    head = [[column[0] for column in columns]]
    legend = set()
    if len(columns) < len(versions):
        head.append([f"..{column[-1]}" if len(column) > 1 else "" for column in columns])
        legend.add("a span holds only the releases that were run")

    def cells(marks: Sequence[Mark]) -> list[str]:
        for mark in marks:
            legend.update([f"{mark.word.rstrip('*!').lower()} = {mark.meaning}"] if mark.meaning else [])
            legend.update(_SUFFIXES.get(mark.word[-1:], ()))
        return [screen.paint(mark.word, mark.colour) for mark in marks]

    return _Table(*_drawn(head, [column[0] for column in columns], sections, cells, screen), legend)


def _in_signs(versions: list[str], sections: list[_Section], screen: Screen) -> Iterator[_Table]:
    room = screen.width - _LABEL - len(_INDENT) - 2
    gap = " " if 2 * len(versions) <= room else ""
    legend = {"versions read downwards"}

    def cells(marks: Sequence[Mark]) -> list[str]:
        for mark in set(marks) - {_BLANK}:
            word = (mark.meaning or mark.word.lower().rstrip("*")) + ", as expected" * mark.word.endswith("*")
            legend.add("! not as expected" if mark.sign == "!" else f"{mark.sign} {word}")
        return [gap.join(screen.paint(mark.sign, mark.colour) for mark in marks)]

    for start in range(0, len(versions), room):
        band = versions[start : start + room]
        head = [[gap.join(line)] for line in _downwards(band)]
        yield _Table(*_drawn(head, band, sections, cells, screen), legend)


def _downwards(versions: list[str]) -> Iterator[tuple[str, ...]]:
    """The lines of a head in which each version is a column of characters, with their dots in line."""
    parts = [version.split(".") if version[0].isdigit() else [] for version in versions]
    widths = [max(map(len, same)) for same in zip_longest(*parts, fillvalue="")]
    texts = [
        ".".join(map(str.ljust, own, widths)) or shorten(version, 12)
        for version, own in zip(versions, parts, strict=True)
    ]
    return (tuple(_SPACE if c == " " else c for c in line) for line in zip_longest(*texts, fillvalue=" "))


def _drawn(
    head: list[list[str]],
    versions: list[str],
    sections: list[_Section],
    cells: Callable[[Sequence[Mark]], list[str]],
    screen: Screen,
) -> tuple[str, int]:
    """The table and its width."""
    titled = len(sections) > 1 or len(sections[0].title) > _LABEL
    # The head goes in as rows, since tabulate pads real headers wider than a narrow column can afford.
    rows = [["" if titled or number else sections[0].title, *line] for number, line in enumerate(head)]
    titles: dict[int, str] = {}
    for section in sections:
        own = _rows(section, versions)
        if titled and own:
            titles[len(rows)] = screen.paint(shorten(section.title, screen.width), "bold")
        rows += [[f"{_INDENT * titled}{label}", *cells(marks)] for label, marks in own]
    rule, *drawn, _ = tabulate(rows, disable_numparse=True).split("\n")
    lines = []
    for number, line in enumerate(drawn):
        lines += [rule] * (number == len(head)) + ([titles[number]] if number in titles else [])
        lines.append(line.replace(_SPACE, " ").rstrip())
    return "\n".join(lines), len(rule)


def _rows(section: _Section, versions: list[str]) -> list[tuple[str, Sequence[Mark]]]:
    alike: dict[tuple[Mark, ...], list[str]] = {}
    for case, marks in section.marks.items():
        alike.setdefault(tuple(marks.get(version, _BLANK) for version in versions), []).append(case)
    alike.pop((_BLANK,) * len(versions), None)
    few = sum(len(cases) for row, cases in alike.items() if not _is_quiet(row)) <= 15
    rows: list[tuple[str, Sequence[Mark]]] = []
    for row, cases in sorted(alike.items(), key=lambda entry: _is_quiet(entry[0])):
        if len(cases) > 1 and (len(alike) == 1 or _is_quiet(row)):
            rows.append(
                (f"all {len(cases):,} cases" if len(alike) == 1 else counted(len(cases), "other case"), row)
            )
        elif few or len(cases) == 1:
            rows += [(_label(case, section, _LABEL), row) for case in cases]
        else:
            more = f" +{len(cases) - 1}"
            rows.append((_label(cases[0], section, _LABEL - len(more)) + more, row))
    if len(rows) > _MAX_ROWS:
        # The row of all that pass says the most, and findings come next.
        kept = sorted(rows, key=lambda e: (not _is_quiet(e[1]), not any(m.colour == "alarm" for m in e[1])))
        rest = (f"({len(rows) - _MAX_ROWS} more rows not shown)", [_BLANK] * len(versions))
        return [*sorted(kept[:_MAX_ROWS], key=lambda entry: _is_quiet(entry[1])), rest]
    return rows


def _label(case: str, section: _Section, length: int) -> str:
    """The case's name, shortened unless that would make it read as another's."""
    short = shorten(clean(case), length)
    if len(case) <= length:
        return short
    others = (other for other in section.marks if other != case)
    return clean(case) if any(shorten(clean(other), length) == short for other in others) else short


def _is_quiet(row: Sequence[Mark]) -> bool:
    return all(mark in (_PASS, _BLANK) for mark in row)
