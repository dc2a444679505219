"""`explain`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.report_flags import ReportPaths, report_flags, write_and_print


@click.command()
@flags.one_case
@click.option("--on", metavar="CELL", help="The cell that fails.")
@click.option("--good", metavar="CELL", help="A cell that passes.  [default: the nearest]")
@click.option("--steps", metavar="A,B", help="Among releases, platforms, optimizer, reduce.  [default: all]")
@click.option(
    "--budget", type=float, metavar="SECONDS", help="Stop searching after this long.  [default: 900]"
)
@flags.speed_search
@flags.common
@report_flags
def explain(
    targets: tuple[str, ...],
    on: str | None,
    good: str | None,
    steps: str | None,
    budget: float | None,
    speed: bool,
    measure: tuple[str, ...],
    json_wanted: bool,
    reports: ReportPaths,
    **rest: Any,
) -> int:
    """Trace a failure to its releases, optimizer and nodes.

    Gives a checked workaround, and writes a bundle with the smallest failing model and a bug report. With
    --golden MODEL, finds where two model files differ. A case of a matrix is named with --case.

    With --speed, traces what makes the cell worse than --good, or than an older release.
    """
    from onnx_matrix.api.explain import explain_with_run
    from onnx_matrix.diagnosis.findings import DEFAULT_BUDGET, STEPS

    chosen = STEPS if steps is None else steps.lower().replace(",", " ").split()
    seconds = DEFAULT_BUDGET if budget is None else budget
    explanation, run = explain_with_run(
        targets, on, flags.options(rest), good, chosen, seconds, speed, measure
    )
    from onnx_matrix.reports.answers import explanation as answer  # only now, so that workers start sooner

    write_and_print(
        lambda: answer.document(explanation, run),
        lambda: answer.as_json(explanation),
        explanation.exit_code,
        reports,
        json_wanted,
    )
    return explanation.exit_code
