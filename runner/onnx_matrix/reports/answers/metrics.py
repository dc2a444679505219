"""The values of the user's own metrics: a table of them, and a few sentences for a summary."""

from collections.abc import Iterator

from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.judging import metrics
from onnx_matrix.judging.verdict import MetricValue
from onnx_matrix.reports.document import Section, Table, Tone
from onnx_matrix.reports.result_view import urgency
from onnx_matrix.reports.text import counted, fold_cells, fold_names

_MAX_SENTENCES = 10
_MAX_ROWS = 500


def sections(run: Run) -> list[Section]:
    """Return a section with a row for each output of each result, or none if no metric was taken."""
    values = sorted(_worst_values(run), key=lambda pair: urgency(_tone(pair[1])))
    if not values:
        return []
    shown = values[:_MAX_ROWS]
    table = Table(
        ("Case", "Cell", "Output", "Metric", "Value", "Limit"),
        tuple(_row(result, measured) for result, measured in shown),
        tuple(_tone(measured) for _, measured in shown),
        tuple((result.case, str(result.cell)) for result, _ in shown),
    )
    aside = "Each value is that of the worst data set, against the golden."
    if len(values) > len(shown):
        aside += f" results.json has {counted(len(values) - len(shown), 'more row')}."
    return [Section("Your metrics", (table,), "metrics", aside)]


def sentences(run: Run) -> list[str]:
    """Return one sentence for each output that has a metric, with its worst value on each cell."""
    by_subject: dict[str, dict[str, list[Cell]]] = {}
    for result, measured in _worst_values(run):
        subject = f"{result.case}, {measured.output}: {measured.metric} ({metrics.limits(measured)})"
        cells_by_figure = by_subject.setdefault(subject, {})
        cells_by_figure.setdefault(metrics.figure(measured), []).append(result.cell)
    lines = []
    for subject, cells_by_figure in list(by_subject.items())[:_MAX_SENTENCES]:
        phrases = []
        for figure, cells in cells_by_figure.items():
            phrases.append(f"{figure} on {fold_names(fold_cells(cells, run.plan.cells))}")
        lines.append(f"{subject} gives {'; '.join(phrases)}.")
    if len(by_subject) > _MAX_SENTENCES:
        lines.append(
            f"results.json has the metrics of {counted(len(by_subject) - _MAX_SENTENCES, 'more output')}."
        )
    return lines


def _worst_values(run: Run) -> Iterator[tuple[Result, MetricValue]]:
    for result in run.results:
        for measured in metrics.worst_by_output(result.verdict.metrics):
            yield result, measured


def _row(result: Result, measured: MetricValue) -> tuple[str, ...]:
    value = measured.problem or metrics.figure(measured)
    return result.case, str(result.cell), measured.output, measured.metric, value, metrics.limits(measured)


def _tone(measured: MetricValue) -> Tone:
    if measured.value is None:
        return "unknown"
    return "bad" if metrics.shortfall(measured) > 0 else "good"
