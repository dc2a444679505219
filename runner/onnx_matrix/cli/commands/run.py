"""The command `run`: check cases on cells."""

from typing import TYPE_CHECKING, Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import Json
from onnx_matrix.cli.report_flags import ReportPaths, report_flags, write_and_print

if TYPE_CHECKING:
    from onnx_matrix.collector.results import Run

_GIT_SKIP = 125


@click.command()
@flags.targets
@flags.on
@flags.common
@report_flags
@click.option("--cell", metavar="CELL", help="Run one cell of the matrix, as a part for `collect` to merge.")
@click.option("--shard", metavar="I/N", help="Run one share of the matrix, as a part for `collect` to merge.")
@click.option("--git-bisect", is_flag=True, help="Exit as `git bisect run` expects: 0 good, 1 bad, 125 skip.")
def run(
    targets: tuple[str, ...],
    on: tuple[str, ...],
    cell: str | None,
    shard: str | None,
    git_bisect: bool,
    json_wanted: bool,
    reports: ReportPaths,
    **rest: Any,
) -> int:
    """Install the cells, run the cases, judge and report.

    A case is a model file or a folder in ONNX's test layout. With no argument, matrix.yaml is run.
    """
    from onnx_matrix.api.run import document_of
    from onnx_matrix.api.run import run as run_cases

    finished = run_cases(targets, on, flags.options(rest), cell=cell, shard=shard)
    write_and_print(
        lambda: document_of(finished),
        lambda: _json(finished),
        finished.exit_code,
        reports,
        json_wanted,
        is_part=finished.is_part,
    )
    return _git_bisect_code(finished) if git_bisect else finished.exit_code


def _git_bisect_code(finished: "Run") -> int:
    """Return 1 for a bad commit, 0 for a good one, and git's code for one that cannot be told."""
    if finished.exit_code == 1:
        return 1
    return 0 if finished.exit_code == 0 and finished.compared else _GIT_SKIP


def _json(finished: "Run") -> Json:
    from onnx_matrix.reports.formats import as_json

    return as_json.of_run(finished)
