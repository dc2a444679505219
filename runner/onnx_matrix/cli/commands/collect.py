"""`collect`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show_summary
from onnx_matrix.cli.report_flags import ReportPaths, report_flags, write_reports


@click.command()
@click.argument("folders", nargs=-1)
@flags.tolerances
@flags.results
@flags.json_output
@report_flags
def collect(
    folders: tuple[str, ...],
    json_wanted: bool,
    reports: ReportPaths,
    **rest: Any,
) -> int:
    """Judge and report stored runs again, without running.

    Several folders are merged. With none, the newest run is taken, with all its parts.
    """
    from onnx_matrix.api.collect import collect as collect_runs
    from onnx_matrix.reports.answers import run as answer
    from onnx_matrix.reports.formats import as_json

    run = collect_runs(folders, flags.options(rest))
    if reports.are_wanted():
        from onnx_matrix.reports.answers import stored

        write_reports(stored.document(run), reports, run.exit_code)
    show_summary(json_wanted, lambda: as_json.of_run(run), lambda: answer.document(run).summary)
    return run.exit_code
