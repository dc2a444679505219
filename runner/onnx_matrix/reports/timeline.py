"""The windows of failing releases that a run shows, among the releases that it holds."""

from typing import TYPE_CHECKING

from onnx_matrix.collector.results import Result
from onnx_matrix.judging import FAILING
from onnx_matrix.record import Record
from onnx_matrix.reports.result_view import ResultView, urgency, worst
from onnx_matrix.versions import oldest_first, span

if TYPE_CHECKING:
    from onnx_matrix.diagnosis.findings import Answer


class Window(Record):
    last_good: str | None
    first_bad: str
    last_bad: str
    first_good: str | None
    """The next release that passed. Others may lie between that the run does not hold."""

    @property
    def span(self) -> str:
        return span(self.first_bad, self.last_bad)


class Track(Record):
    """Cases that fared alike on one series of releases."""

    series: str
    cases: list[str]
    results: dict[str, Result]
    """The first case's, by version, oldest first."""
    windows: list[Window]

    def fails(self, version: str) -> bool:
        return self.results[version].status in FAILING


def tracks(view: ResultView) -> list[Track]:
    """Return one for each series in which something fails and two releases were judged, worst first."""
    alike: dict[object, Track] = {}
    for (case, series), results in _failing_histories(view).items():
        if sum(_answer(result) != "skipped" for result in results) < 2:
            continue
        labels = tuple(_shown_of(result, view) for result in results)
        if (series, labels) not in alike:
            by_version = {result.cell.version: result for result in results}
            alike[series, labels] = Track(series, [], by_version, _windows(results))
        alike[series, labels].cases.append(case)
    return sorted(alike.values(), key=lambda track: urgency(worst(map(view.tone, track.results.values()))))


def _shown_of(result: Result, view: ResultView) -> tuple[object, ...]:
    """Give all that a track shows of a result, which must be true of each of its cases."""
    return result.cell.version, view.label(result), result.verdict.identical, result.outcome.emulated


def _failing_histories(view: ResultView) -> dict[tuple[str, str], list[Result]]:
    """By case and series, where one of them fails, give all the results, oldest release first."""
    run = view.run
    series_of = {cell: cell.series for cell in run.plan.cells}
    failing = {(result.case, series_of[result.cell]) for result in run.results if result.status in FAILING}
    if not failing:
        return {}
    histories: dict[tuple[str, str], list[Result]] = {}
    for result in run.results:
        key = result.case, series_of[result.cell]
        if key in failing:
            histories.setdefault(key, []).append(result)
    positions = {cell: position for position, cell in enumerate(oldest_first(run.plan.cells))}
    for results in histories.values():
        results.sort(key=lambda result: positions[result.cell])
    return histories


def _answer(result: Result) -> "Answer":
    if result.status in FAILING:
        return "bad"
    return "good" if result.status == "pass" else "skipped"


def _windows(results: list[Result]) -> list[Window]:
    from onnx_matrix.diagnosis.search import histories  # a run with no failure has no use for it

    versions = [result.cell.version for result in results]
    windows = []
    for edges in histories.windows(dict(enumerate(map(_answer, results)))):
        last_good = None if edges.last_good is None else versions[edges.last_good]
        first_good = None if edges.first_fixed is None else versions[edges.first_fixed]
        windows.append(Window(last_good, versions[edges.first_bad], versions[edges.last_bad], first_good))
    return windows
