"""`bisect` and `explain`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show
from onnx_matrix.cli.report_flags import report_flags, write_reports

_case = click.argument("targets", nargs=-1, metavar="CASE")


def _reports(rest: dict[str, Any]) -> list[Any]:
    return [rest.pop(name) for name in ("html", "junit", "markdown")]


@click.command()
@_case
@click.option(
    "--on", multiple=True, metavar="CELLS", help="The releases, such as ort@1.14..1.19/arm64.  [default: all]"
)
@click.option("--good", metavar="VERSION", help="A release or build that passes.")
@click.option("--bad", metavar="VERSION", help="A release or build that fails.")
@flags.common
@report_flags
def bisect(
    targets: tuple[str, ...],
    on: tuple[str, ...],
    good: str | None,
    bad: str | None,
    json_wanted: bool,
    **rest: Any,
) -> int:
    """Find the windows of releases on which a case fails.

    With --good and --bad, a binary search finds the edge between them. With --bad alone, both edges of its
    window are found. With neither, every release in the range is run.
    """
    from onnx_matrix.api.diagnosis import bisect_with_run
    from onnx_matrix.reports.answers import bisection

    reports = _reports(rest)
    found, run = bisect_with_run(targets, on, flags.options(rest), good, bad)
    write_reports(run, *reports, exit_code=found.exit_code)
    show(json_wanted, lambda: bisection.as_json(found), lambda screen: bisection.render(found, screen))
    return found.exit_code


@click.command()
@_case
@click.option("--on", metavar="CELL", help="The cell that fails.")
@click.option("--good", metavar="CELL", help="A cell that passes.  [default: the nearest]")
@click.option("--steps", metavar="A,B", help="Among releases, platforms, optimizer, reduce.  [default: all]")
@click.option(
    "--budget", type=float, metavar="SECONDS", help="Stop searching after this long.  [default: 900]"
)
@flags.common
@report_flags
def explain(
    targets: tuple[str, ...],
    on: str | None,
    good: str | None,
    steps: str | None,
    budget: float | None,
    json_wanted: bool,
    **rest: Any,
) -> int:
    """Trace a failure to its releases, optimizer and nodes.

    Gives a checked workaround, and writes a bundle with the smallest failing model and a bug report. With
    --golden MODEL, finds where two model files differ. A case of a matrix is named with --case.
    """
    from onnx_matrix.api.diagnosis import explain_with_run
    from onnx_matrix.diagnosis.findings import DEFAULT_BUDGET, STEPS
    from onnx_matrix.reports.answers import explanation

    reports = _reports(rest)
    chosen = STEPS if steps is None else steps.lower().replace(",", " ").split()
    seconds = DEFAULT_BUDGET if budget is None else budget
    found, run = explain_with_run(targets, on, flags.options(rest), good, chosen, seconds)
    write_reports(run, *reports, exit_code=found.exit_code)
    show(json_wanted, lambda: explanation.as_json(found), lambda screen: explanation.render(found, screen))
    return found.exit_code
