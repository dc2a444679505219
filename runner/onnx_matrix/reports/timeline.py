"""The windows of failing releases that a run shows, among the releases that it holds."""

from dataclasses import dataclass
from itertools import groupby

from onnx_matrix.collector import Result
from onnx_matrix.judging import FAILING
from onnx_matrix.reports.outline import Outline, urgency, worst
from onnx_matrix.reports.text import ordered


@dataclass(frozen=True)
class Window:
    last_good: str | None
    first_bad: str
    last_bad: str
    first_good: str | None
    """The next release that passed. Others may lie between that the run does not hold."""

    @property
    def span(self) -> str:
        return self.first_bad if self.first_bad == self.last_bad else f"{self.first_bad} to {self.last_bad}"


@dataclass(frozen=True)
class Line:
    """Cases that fared alike on one series of releases."""

    runtime: str
    series: str
    cases: list[str]
    results: dict[str, Result]
    """The first case's, by version, oldest first."""
    windows: list[Window]

    def fails(self, version: str) -> bool:
        return self.results[version].status in FAILING


def lines(outline: Outline) -> list[Line]:
    """One for each series in which something fails and two releases were judged, the most urgent first."""
    run = outline.run
    places = {cell: (cell.series, place) for place, cell in enumerate(ordered(run.plan.cells))}
    failing = {(r.case, places[r.cell][0]) for r in run.results if r.status in FAILING}
    tracks: dict[tuple[str, str], list[Result]] = {}
    for result in run.results:
        if (key := (result.case, places[result.cell][0])) in failing:
            tracks.setdefault(key, []).append(result)
    alike: dict[object, Line] = {}
    for (case, series), results in tracks.items():
        results.sort(key=lambda result: places[result.cell][1])
        judged = [result for result in results if result.status == "pass" or result.status in FAILING]
        if len(judged) > 1:
            by_version = {result.cell.version: result for result in results}
            line = Line(results[0].cell.runtime, series, [], by_version, _windows(judged))
            pattern = tuple((result.cell.version, outline.label(result)) for result in results)
            alike.setdefault((series, pattern), line).cases.append(case)
    return sorted(alike.values(), key=lambda line: urgency(worst(map(outline.tone, line.results.values()))))


def _windows(judged: list[Result]) -> list[Window]:
    spells = [
        (failing, [result.cell.version for result in results])
        for failing, results in groupby(judged, lambda result: result.status in FAILING)
    ]
    return [
        Window(
            spells[number - 1][1][-1] if number else None,
            versions[0],
            versions[-1],
            spells[number + 1][1][0] if number + 1 < len(spells) else None,
        )
        for number, (failing, versions) in enumerate(spells)
        if failing
    ]
