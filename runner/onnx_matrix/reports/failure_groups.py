"""Results that did not go well, grouped so that one entry of a report is true of every member."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from onnx_matrix.collector.results import Result
from onnx_matrix.judging import FAILING
from onnx_matrix.reasons import Reason
from onnx_matrix.reports.messages import MAX_MESSAGE, plain_message
from onnx_matrix.reports.text import distinct, shorten
from onnx_matrix.versions import oldest_first

# In a larger run, an old release refuses hundreds of cases for one reason, which is worth one entry.
_MANY_RESULTS = 1000
_plain = functools.lru_cache(maxsize=1024)(plain_message)


@dataclass(frozen=True)
class Group:
    """Each of its cases went the same way on each of its cells."""

    results: list[Result]

    @property
    def cases(self) -> list[str]:
        return distinct(result.case for result in self.results)

    @functools.cached_property
    def example(self) -> Result:
        """The first case, on the newest release of the first series."""
        first = self.results[0]
        of_case = [result for result in self.results if result.case == first.case]
        alike = {result.cell: result for result in of_case if result.cell.series == first.cell.series}
        return alike[oldest_first(alike)[-1]]

    @property
    def shares_message(self) -> bool:
        return len(set(map(message, self.results))) == 1

    @property
    def shares_log(self) -> bool:
        return len({result.outcome.log for result in self.results}) == 1


def message(result: Result) -> str:
    """Give a verdict's words. A runtime's own lose their source lines, which change with each release."""
    verdict = result.verdict
    quotes_a_runtime = verdict.reason in (Reason.BAD_INPUTS, Reason.CONTRADICTORY_MODEL)
    if result.status in ("error", "crash", "unsupported") or quotes_a_runtime:
        return _plain(shorten(verdict.detail, MAX_MESSAGE))
    return verdict.detail


def distinct_failures(results: Sequence[Result]) -> list[Group]:
    """Group the results that did not go well by all that is shown of them, the most urgent first."""
    by_case: dict[tuple[object, str], list[Result]] = {}
    for result in results:
        if result.status == "pass" and result.expected:
            continue
        in_bulk = result.status == "unsupported" and len(results) > _MANY_RESULTS
        words = "" if in_bulk else message(result)
        by_case.setdefault(((_standing(result), words), result.case), []).append(result)
    merged: dict[object, list[Result]] = {}
    for (shown, case), members in by_case.items():
        # These are a matter of the cell, so the cases that meet one on the same cells share an entry.
        of_the_cell = members[0].status in ("unavailable", "unsupported")
        scope = frozenset(result.cell for result in members) if of_the_cell else case
        merged.setdefault((shown, scope), []).extend(members)
    return sorted(map(Group, merged.values()), key=_urgency)


def most_telling(groups: Sequence[Group], most: int) -> list[Group]:
    """Choose `most` groups, in their order. One case's many figures do not crowd out another case."""
    seen: Counter[object] = Counter()
    ranks = []
    for group in groups:
        first = group.results[0]
        seen[first.case, first.status] += 1
        ranks.append((_urgency(group), seen[first.case, first.status]))
    chosen = sorted(range(len(groups)), key=ranks.__getitem__)[:most]
    return [groups[number] for number in sorted(chosen)]


def _standing(result: Result) -> object:
    """Give the status, and what the matrix makes of it."""
    expectation = result.expectation
    expected_as = (expectation.status, expectation.why) if expectation else None
    return result.status, result.verdict.reason, result.expected, result.excused, expected_as


def _urgency(group: Group) -> tuple[bool, bool, bool]:
    """Give a key that sorts findings first, and what the matrix expects last."""
    first = group.results[0]
    return not first.is_finding, first.expected, first.status not in FAILING
