"""`bisect`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.report_flags import ReportPaths, report_flags, write_and_print


@click.command()
@flags.one_case
@click.option(
    "--on", multiple=True, metavar="CELLS", help="The releases, such as ort@1.14..1.19/arm64.  [default: all]"
)
@click.option("--good", metavar="VERSION", help="A release or build that passes.")
@click.option("--bad", metavar="VERSION", help="A release or build that fails.")
@flags.speed_search
@flags.common
@report_flags
def bisect(
    targets: tuple[str, ...],
    on: tuple[str, ...],
    good: str | None,
    bad: str | None,
    speed: bool,
    measure: tuple[str, ...],
    json_wanted: bool,
    reports: ReportPaths,
    **rest: Any,
) -> int:
    """Find the windows of releases on which a case fails.

    With --good and --bad, a binary search finds the edge between them. With --bad alone, both edges of its
    window are found. With neither, every release in the range is run.

    With --speed, a release is bad if it is worse than --good, or than the oldest in the range.
    """
    from onnx_matrix.api.bisect import bisect_with_run
    from onnx_matrix.reports.answers import bisection as answer

    bisection, run = bisect_with_run(targets, on, flags.options(rest), good, bad, speed, measure)
    write_and_print(
        lambda: answer.document(bisection, run),
        lambda: answer.as_json(bisection),
        bisection.exit_code,
        reports,
        json_wanted,
    )
    return bisection.exit_code
