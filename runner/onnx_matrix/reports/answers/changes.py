"""The words for what changed between a qualification's baseline and its candidates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from onnx_matrix.collector.results import Run
from onnx_matrix.qualification import Change, Kind, Qualification, Waived
from onnx_matrix.reports.document import Block, ScreenBlock, Summary, Table, Text, Tone
from onnx_matrix.reports.messages import brief, plain_message
from onnx_matrix.reports.result_view import change_word
from onnx_matrix.reports.text import counted, distinct, fold_cells, fold_names, shorten

DECIDING: tuple[Kind, ...] = ("regressed", "unsettled")
UNDECIDING: tuple[Kind, ...] = ("fixed", "still-failing", "within-tolerance")
# In the order of a table's columns.
_TONES: dict[Kind, Tone] = {
    "regressed": "bad",
    "unsettled": "unknown",
    "waived": "known",
    "fixed": "good",
    "still-failing": "known",
    "within-tolerance": "quiet",
    "identical": "quiet",
    "not-compared": "quiet",
}
_MAX_ENTRIES = 12
_MAX_IN_BANNER = 3
_MAX_CASES = 6
_MAX_OPERATORS = 25
_MAX_ROWS = 500


def all_changes(qualification: Qualification) -> list[Change]:
    changes: list[Change] = []
    for candidate in qualification.candidates:
        changes += [*candidate.changes, *candidate.within_tolerance]
    return changes


def baselines(qualification: Qualification) -> dict[str, str]:
    """Return, for every candidate's cell on each platform, the baseline's there."""
    by_cell: dict[str, str] = {}
    for candidate in qualification.candidates:
        by_cell |= candidate.platforms
    return by_cell


def shown_changes(qualification: Qualification) -> list[Change]:
    """Return the change to show on each result: one that decides, or else its waiver, or else any other."""
    shown = {(change.case, change.cell): change for change in all_changes(qualification)}
    for candidate in qualification.candidates:
        for waived in candidate.waived:
            other = shown.get((waived.case, waived.cell))
            if waived.measure is None and (other is None or other.change not in DECIDING):
                detail = f"Waived ({waiver_terms(waived)}). {waived.detail}"
                shown[waived.case, waived.cell] = replace(waived, change="waived", detail=detail)
    return list(shown.values())


def waiver_terms(waived: Waived) -> str:
    """Return a waiver's reason, and its last day if it has one."""
    return f"{waived.why}; until {waived.until}" if waived.until else waived.why


def name_cells(names: Iterable[str], run: Run, most: int = 4) -> str:
    """Fold the names of cells into ranges. Those that the run does not hold come last, as they are."""
    cells = {str(cell): cell for cell in run.plan.cells}
    wanted = distinct(names)
    folded = fold_cells((cells[name] for name in wanted if name in cells), run.plan.cells)
    absent = [name for name in wanted if name not in cells]
    return fold_names([*folded, *absent], most)


def summary(qualification: Qualification, run: Run) -> Summary:
    paragraphs: Summary = []
    for kind in DECIDING:
        paragraphs += _in_detail(qualification, kind, run)
    for kind in UNDECIDING:
        paragraphs.append(_in_brief(qualification, kind, run))
    paragraphs.append(_newest_by_operator(qualification))
    return paragraphs


def in_banner(qualification: Qualification, run: Run) -> list[str]:
    """Return a sentence for each of the first few cases that regressed or are unsettled."""
    lines = []
    for kind in DECIDING:
        groups = _split_by_message(qualification.distinct(kind))
        for group in groups[:_MAX_IN_BANNER]:
            first = group[0]
            cells = name_cells((change.cell for change in group), run)
            lines.append(f"{kind.capitalize()}: {first.case} on {cells}. {shorten(brief(first.detail), 300)}")
        if len(groups) > _MAX_IN_BANNER:
            lines.append(f"And {len(groups) - _MAX_IN_BANNER:,} more {kind}.")
    return lines


def _in_detail(qualification: Qualification, kind: Kind, run: Run) -> Summary:
    groups = _split_by_message(qualification.distinct(kind))
    word = kind.upper() if kind == "regressed" else kind
    paragraphs: Summary = []
    for group in groups[:_MAX_ENTRIES]:
        first = group[0]
        title = f"{word}: {first.case} on {name_cells((change.cell for change in group), run)}"
        detail = shorten(plain_message(first.detail), 430)
        paragraphs.append([Text(title, "title", _TONES[kind]), Text(detail, "detail")])
    if len(groups) > _MAX_ENTRIES:
        more = f"And {len(groups) - _MAX_ENTRIES:,} more {kind}; --json and --html have them all."
        paragraphs.append([Text(more, "line")])
    return paragraphs


def _split_by_message(causes: list[list[Change]]) -> list[list[Change]]:
    """Split each cause's changes by case and message. Every cause's first group precedes the rest."""
    firsts = []
    others = []
    for changes in causes:
        alike: dict[tuple[str, str], list[Change]] = {}
        for change in changes:
            alike.setdefault((change.case, plain_message(change.detail)), []).append(change)
        first, *rest = alike.values()
        firsts.append(first)
        others += rest
    return firsts + others


def _in_brief(qualification: Qualification, kind: Kind, run: Run) -> list[ScreenBlock]:
    """Give a line for the cases that changed in this way on the same cells."""
    cells_by_case: dict[str, list[str]] = {}
    for candidate in qualification.candidates:
        for change in candidate.only(kind):
            cells_by_case.setdefault(change.case, []).append(change.cell)
    cases_by_cells: dict[tuple[str, ...], list[str]] = {}
    for case, cell_names in cells_by_case.items():
        cases_by_cells.setdefault(tuple(cell_names), []).append(case)
    groups = list(cases_by_cells.items())
    title = "Changed within tolerance" if kind == "within-tolerance" else change_word(kind).capitalize()
    blocks: list[ScreenBlock] = []
    for cells, cases in groups[:_MAX_ENTRIES]:
        blocks.append(Text(f"{title} on {name_cells(cells, run)}: {fold_names(cases, _MAX_CASES)}", "note"))
    if rest := sum(len(cases) for _, cases in groups[_MAX_ENTRIES:]):
        blocks.append(Text(f"And {counted(rest, 'more case')}, in --json.", "line"))
    return blocks


def _newest_by_operator(qualification: Qualification) -> list[ScreenBlock]:
    """Give the newest candidate's counts for the operators with news, and the sums of the others."""
    candidate = qualification.candidates[-1]
    operators = candidate.operators
    if not operators:
        return []
    news: list[Kind] = ["regressed", "unsettled", "waived", "fixed", "within-tolerance"]
    names = list(operators)
    if len(names) > _MAX_OPERATORS:
        names = [name for name in names if operators[name].keys() & news]
    names.sort(key=lambda name: _news_first(operators[name], news))
    names = names[:_MAX_OPERATORS]
    kinds = [kind for kind in _TONES if kind in candidate.counts and kind != "not-compared"]
    rows = [(shorten(name, 24), *_sums([operators[name]], kinds)) for name in names]
    if others := [counts for name, counts in operators.items() if name not in names]:
        rows.append((f"({len(others)} others)", *_sums(others, kinds)))
    headers = ("", *map(change_word, kinds))
    return [Text(f"By operator, on {candidate.cell}", "heading"), Table(headers, tuple(rows))]


def _news_first(counts: Mapping[Kind, int], kinds: Sequence[Kind]) -> list[bool]:
    """Give a key that sorts first the operators that have the first kind of change, then the second."""
    return [kind not in counts for kind in kinds]


def _sums(operators: Sequence[Mapping[Kind, int]], kinds: Sequence[Kind]) -> list[str]:
    """Add up the operators' counts of each kind. A zero is left blank."""
    texts = []
    for kind in kinds:
        total = sum(counts.get(kind, 0) for counts in operators)
        texts.append(str(total) if total else "")
    return texts


def table(qualification: Qualification, kinds: Sequence[Kind], run: Run) -> tuple[Block, ...]:
    """Give one row for each case that changed in one way, on however many cells."""
    changes = [change for change in all_changes(qualification) if change.change in kinds]
    changes.sort(key=lambda change: kinds.index(change.change))
    alike: dict[object, list[Change]] = {}
    for change in changes:
        shown = change.change, change.case, change.before, change.after, brief(change.detail)
        alike.setdefault(shown, []).append(change)
    groups = list(alike.values())[:_MAX_ROWS]
    if not groups:
        return ()
    rows = Table(
        ("Case", "Change", "On", "Status", "Detail"),
        tuple(_row(group, run) for group in groups),
        tones=tuple(_TONES[group[0].change] for group in groups),
        links=tuple((group[0].case, group[0].cell) for group in groups),
    )
    if len(alike) > _MAX_ROWS:
        return rows, Text(f"And {len(alike) - _MAX_ROWS:,} more, which --json has.")
    return (rows,)


def _row(group: list[Change], run: Run) -> tuple[str, ...]:
    first = group[0]
    cells = name_cells((change.cell for change in group), run, 3)
    statuses = " to ".join(distinct([first.before, first.after]))
    return first.case, change_word(first.change), cells, statuses, brief(first.detail)


def operator_table(qualification: Qualification) -> Table | None:
    """Give a row for each operator of the newest candidate, and for each with news in an older one."""
    candidates = qualification.candidates
    present = {kind for candidate in candidates for kind in candidate.counts}
    kinds = [kind for kind in _TONES if kind in present]
    entries = []
    for candidate in reversed(candidates):
        for operator, counts in candidate.operators.items():
            if candidate is candidates[-1] or counts.keys() & {"regressed", "unsettled", "waived", "fixed"}:
                entries.append((operator, candidate.cell, counts))
    if not entries:
        return None
    entries.sort(key=lambda entry: (_news_first(entry[2], kinds), entry[0]))
    rows = []
    tones = []
    for operator, cell, counts in entries:
        rows.append((operator, cell, *_sums([counts], kinds)))
        tones.append(_TONES[next(kind for kind in kinds if kind in counts)])
    headers = ("Operator", "Candidate", *(change_word(kind).capitalize() for kind in kinds))
    return Table(headers, tuple(rows), tuple(tones), of_operators=True)
