"""What a decision does not cover: platforms that could not be had, and outputs that were not compared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.judging.comparison import IGNORED
from onnx_matrix.judging.coverage import lacks_real_inputs, unchecked_note
from onnx_matrix.qualification.candidates import Change, Gap, Waived
from onnx_matrix.qualification.upgrades import CellPair
from onnx_matrix.reasons import ABSENT_HARDWARE, Reason
from onnx_matrix.record import Record

# By the name of the case, and the cell.
Results = Mapping[tuple[str, Cell], Result]
_WITH_OUTPUTS = frozenset({"pass", "mismatch", "inconclusive"})
STRICTLY = "Under strict, that rules out a go unless it is waived."


class Terms(Record):
    """What decides whether a gap on one platform blocks."""

    strict: bool
    waived: Sequence[Waived]

    def waive_cases(self, cases: Sequence[str]) -> bool:
        """Whether each of these cases is waived as a whole."""
        return {each.case for each in self.waived if not each.outputs}.issuperset(cases)

    def waive_outputs(self, case: str, outputs: Sequence[str]) -> bool:
        """Whether there are such outputs, and each is waived by name."""
        named: set[str] = set()
        for each in self.waived:
            if each.case == case:
                named.update(each.outputs)
        return bool(outputs) and named.issuperset(outputs)


def gaps_on_platform(
    cell_pair: CellPair, changes: Sequence[Change], case_names: Sequence[str], results: Results, terms: Terms
) -> list[Gap]:
    """Return all that was not covered on one platform, whose changes these are."""
    if gap := excused_gap(cell_pair, case_names, results):
        return [gap]
    gaps = []
    for gap in _gaps_of_platform(cell_pair, changes, case_names, results):
        gaps.append(_as_waived(gap) if terms.waive_cases(gap.cases or case_names) else gap)
    return [*gaps, *_gaps_in_cases(changes, terms)]


def _gaps_of_platform(
    cell_pair: CellPair, changes: Sequence[Change], case_names: Sequence[str], results: Results
) -> list[Gap]:
    """Return the gaps where a release or a cell could not be had, or where nothing at all was compared."""
    cell = str(cell_pair.after)
    if cell_pair.absent:
        detail = " ".join(why for _, why in cell_pair.absent)
        return [Gap(cell, Reason.NO_RELEASE, detail, blocking=True)]
    gaps = _where_unavailable(cell_pair, case_names, results)
    if not gaps and not any(map(is_compared, changes)):
        detail = "No case gave outputs that could be compared."
        gaps.append(Gap(cell, Reason.NOTHING_COMPARED, detail, blocking=True))
    return gaps


def _as_waived(gap: Gap) -> Gap:
    return replace(gap, blocking=False, waived=True)


def excused_gap(cell_pair: CellPair, case_names: Sequence[str], results: Results) -> Gap | None:
    """Return the gap of an optional platform whose hardware is absent, or None for any other platform."""
    if not cell_pair.optional:
        return None
    if not any(_lacks_hardware(cell, case_names, results) for cell in cell_pair.cells):
        return None
    verdicts = [results[case_names[0], cell].verdict for cell in cell_pair.cells]
    verdict = next(verdict for verdict in verdicts if verdict.reason in ABSENT_HARDWARE)
    return Gap(str(cell_pair.after), verdict.reason, verdict.detail, blocking=False)


def _lacks_hardware(cell: Cell, case_names: Sequence[str], results: Results) -> bool:
    return all(results[name, cell].verdict.reason in ABSENT_HARDWARE for name in case_names)


def is_compared(change: Change) -> bool:
    """Whether values were compared. A case that neither side runs blocks nothing, and supports no `go`."""
    if change.change == "still-failing":
        return change.after == "mismatch"
    if change.change == "waived":
        return change.ran and not _WITH_OUTPUTS.isdisjoint([change.before, change.after])
    return change.change != "not-compared" and change.ran


def _where_unavailable(cell_pair: CellPair, case_names: Sequence[str], results: Results) -> list[Gap]:
    """Return a gap for each reason why the candidate, or else the baseline, could not be had."""
    groups: dict[tuple[str, Cell], list[Result]] = {}
    for name in case_names:
        for cell in (cell_pair.after, cell_pair.before):
            result = results[name, cell]
            if result.status == "unavailable":
                groups.setdefault((result.verdict.reason, cell), []).append(result)
                break
    gaps = []
    for (reason, cell), group in groups.items():
        detail = group[0].verdict.detail
        if cell == cell_pair.before:
            detail = f"The baseline, {cell}, could not be run. {detail}"
        is_whole_platform = len(group) == len(case_names)
        cases = () if is_whole_platform else tuple(result.case for result in group)
        gaps.append(Gap(str(cell_pair.after), reason, detail, blocking=True, cases=cases))
    return gaps


def _gaps_in_cases(changes: Sequence[Change], terms: Terms) -> list[Gap]:
    """Return the gaps that these changes leave, those that are alike in several cases as one."""
    cases: dict[Gap, list[str]] = {}
    for change in changes:
        if gap := gap_in(change):
            cases.setdefault(_on_terms(gap, change, terms), []).append(change.case)
    return [replace(gap, cases=tuple(names)) for gap, names in cases.items()]


def _on_terms(gap: Gap, change: Change, terms: Terms) -> Gap:
    """Return a change's gap as the waivers and strictness leave it."""
    if not leaves_case_open(change):
        return gap
    if terms.waive_cases([change.case]) or terms.waive_outputs(change.case, open_outputs(change)):
        return _as_waived(gap)
    if terms.strict and not gap.blocking:
        return replace(gap, detail=f"{gap.detail} {STRICTLY}", blocking=True)
    return gap


def open_outputs(change: Change) -> list[str]:
    """Return the outputs that were not compared, though the user did not ignore them."""
    return [each.output for each in change.not_compared if each.why != IGNORED]


def leaves_case_open(change: Change) -> bool:
    """Whether the case has a gap other than outputs that the user ignored."""
    if change.not_compared and not _neither_runs(change):
        return bool(open_outputs(change))
    return gap_in(change) is not None


def _neither_runs(change: Change) -> bool:
    return change.change == "still-failing" and not is_compared(change)


def gap_in(change: Change) -> Gap | None:
    """Return what was not compared in a case that both cells tried, as it counts without strict."""
    if _neither_runs(change):
        detail = "Neither the baseline nor the candidate gives outputs."
        return Gap(change.cell, Reason.NEITHER_RUNS, detail, blocking=False)
    outputs = tuple(each.output for each in change.not_compared)
    if change.change == "not-compared":
        # The user chose what is ignored or masked, and can do nothing about what is random.
        blocking = lacks_real_inputs(change.not_compared)
        return Gap(change.cell, Reason.NO_VALUES, change.detail, blocking, outputs=outputs)
    if outputs:
        detail = unchecked_note(change.not_compared)
        return Gap(change.cell, Reason.SOME_OUTPUTS, detail, blocking=False, outputs=outputs)
    return None
