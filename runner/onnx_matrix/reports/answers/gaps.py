"""The words for what a qualification does not cover."""

from collections.abc import Sequence

from onnx_matrix.collector.results import Run
from onnx_matrix.qualification import Candidate, Gap, Qualification
from onnx_matrix.reports.answers.changes import name_cells
from onnx_matrix.reports.document import Block, ScreenBlock, Table, Text, Tone
from onnx_matrix.reports.messages import brief
from onnx_matrix.reports.text import counted, distinct, fold_names, shorten

_MAX_GAPS = 12
_MAX_CASES = 6
_MAX_DETAIL = 1000


def platform_of(cell: str) -> str:
    """Return a cell's name without its version."""
    head, slash, rest = cell.partition("/")
    return head.partition("@")[0] + slash + rest


def unsettled_cases(qualification: Qualification) -> list[str]:
    """Name the cases that the conclusion leaves open, except for those whose cell could not be had."""
    cases = []
    for candidate in concluded_on(qualification):
        cases += [change.case for change in candidate.only("unsettled") if change.ran]
        cases += [row.case for row in candidate.speed if row.change == "unsettled" and row.blocks]
    return distinct(cases)


def uncovered_places(qualification: Qualification) -> list[str]:
    """Name each gap of the conclusion in a few words."""
    candidates = concluded_on(qualification)
    places = []
    for gap in _gaps_of(candidates):
        # One candidate's gap is named in full; a platform that all of them lack is named once.
        is_common = len(candidates) > 1 and all(_has_gap_like(each, gap) for each in candidates)
        place = platform_of(gap.cell) if is_common else gap.cell
        if gap.outputs:
            place = f"{fold_names(gap.outputs)} of {fold_names(gap.cases, 1)} on {place}"
        elif gap.cases:
            place = f"{counted(len(gap.cases), 'case')} on {place}"
        places.append(f"{place} ({gap.reason})")
    return distinct(places)


def sentences(qualification: Qualification) -> list[str]:
    """Return a sentence for each gap of the conclusion, with the names of its cases."""
    gaps = _gaps_of(concluded_on(qualification))
    lines = []
    for gap in gaps[:_MAX_GAPS]:
        place = f"{fold_names(gap.cases, _MAX_CASES)} on {gap.cell}" if gap.cases else gap.cell
        lines.append(f"Not covered: {place}. {shorten(gap.detail, _MAX_DETAIL)}")
    if len(gaps) > _MAX_GAPS:
        lines.append(_more_gaps(len(gaps) - _MAX_GAPS))
    return lines


def paragraph(qualification: Qualification, run: Run) -> list[ScreenBlock]:
    """Give every candidate's gaps, with one entry for those that differ only in their cell."""
    alike: dict[object, list[Gap]] = {}
    for gap in _gaps_of(qualification.candidates):
        alike.setdefault((gap.detail, gap.blocking, gap.waived, gap.cases), []).append(gap)
    blocks: list[ScreenBlock] = []
    for group in list(alike.values())[:_MAX_GAPS]:
        gap = group[0]
        cells = name_cells([each.cell for each in group], run)
        if gap.waived:
            title = f"not covered (waived): {fold_names(gap.cases) or 'every case'} on {cells}"
        elif gap.cases:
            title = f"not covered: {fold_names(gap.cases)} on {cells}"
        elif gap.blocking:
            title = f"not covered: {cells}"
        else:
            title = f"not covered (optional): {cells}"
        blocks += [Text(title, "title", _tone(gap)), Text(shorten(gap.detail, _MAX_DETAIL), "detail")]
    if len(alike) > _MAX_GAPS:
        blocks.append(Text(_more_gaps(len(alike) - _MAX_GAPS), "line"))
    return blocks


def table(qualification: Qualification) -> tuple[Block, ...]:
    """Give a row for each gap of every candidate, or nothing if there is none."""
    gaps = _gaps_of(qualification.candidates)
    if not gaps:
        return ()
    rows = tuple((gap.cell, fold_names(gap.cases) or "all", _blocks(gap), brief(gap.detail)) for gap in gaps)
    return (Table(("Cell", "Cases", "Blocks", "Why"), rows, tuple(map(_tone, gaps))),)


def concluded_on(qualification: Qualification) -> Sequence[Candidate]:
    """Return the candidates that the conclusion speaks of: the one that qualifies, or else all."""
    return [qualification.newest] if qualification.newest else qualification.candidates


def _gaps_of(candidates: Sequence[Candidate]) -> list[Gap]:
    return [gap for candidate in candidates for gap in candidate.not_covered]


def _has_gap_like(candidate: Candidate, gap: Gap) -> bool:
    platform = platform_of(gap.cell)
    return any(
        own.reason == gap.reason and platform_of(own.cell) == platform for own in candidate.not_covered
    )


def _blocks(gap: Gap) -> str:
    if gap.waived:
        return "no, waived"
    return "yes" if gap.blocking else "no"


def _tone(gap: Gap) -> Tone:
    return "unknown" if gap.blocking else "quiet"


def _more_gaps(number: int) -> str:
    return f"And {number:,} more not covered; --json has them all."
