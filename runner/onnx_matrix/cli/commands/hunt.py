"""`hunt`."""

from typing import Any

import click

from onnx_matrix.cli import INTERRUPTED, flags
from onnx_matrix.cli.report_flags import ReportPaths, report_flags, write_and_print


@click.command()
@click.argument("matrix", required=False, metavar="[matrix.yaml]")
@click.option("--on", metavar="CELL", multiple=True, help="The cell to search.")
@click.option("--seconds", type=float, metavar="N", help="How long to search.  [default: 60]")
@click.option("--models", type=int, metavar="N", help="Stop after this many. Alone, it sets no time limit.")
@click.option("--seed", type=int, metavar="S", help="Which models are made.  [default: a new one]")
@click.option(
    "--known",
    multiple=True,
    metavar="FOLDER",
    help="An earlier hunt, or cases, whose faults are only counted.",
)
@flags.builds
@click.option("--timeout", type=float, metavar="SECONDS", help="For one model.  [default: 10 or more]")
@flags.resources
@flags.cluster
@flags.results
@flags.json_output
@report_flags
def hunt(
    matrix: str | None,
    on: tuple[str, ...],
    seconds: float | None,
    models: int | None,
    known: tuple[str, ...],
    json_wanted: bool,
    reports: ReportPaths,
    **rest: Any,
) -> int:
    """Generate models, and report each fault of a cell once.

    Each fault is confirmed against a cross-checked golden, reduced to a few nodes, and written as a case
    with its optimizers and a bug report. Those that a matrix expects on the cell are only counted.
    """
    from onnx_matrix.api.hunt import Length, hunt_with_run
    from onnx_matrix.errors import UsageError
    from onnx_matrix.reports.answers import hunt as answer

    if len(on) > 1:
        raise UsageError("A hunt searches one cell.", "Give --on once, and start a hunt for each cell.")
    found, run = hunt_with_run(
        next(iter(on), None), flags.options(rest), Length(seconds, models), matrix, known
    )
    code = found.exit_code if found.finished else INTERRUPTED
    write_and_print(
        lambda: answer.document(found, run), lambda: answer.as_json(found), code, reports, json_wanted
    )
    return code
