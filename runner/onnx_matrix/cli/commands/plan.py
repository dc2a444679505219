"""`plan`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show_summary


@click.command()
@flags.targets
@flags.on
@flags.selection
@flags.json_output
def plan(targets: tuple[str, ...], on: tuple[str, ...], json_wanted: bool, **rest: Any) -> None:
    """List the cells without running them."""
    from onnx_matrix.api import selection
    from onnx_matrix.collector.releases import latest_of
    from onnx_matrix.reports.answers.plan import summary
    from onnx_matrix.reports.formats import as_json

    matrix = selection.select(targets, on, flags.options(rest))
    selection.require_cells(matrix)
    show_summary(json_wanted, lambda: as_json.of_plan(matrix, latest_of(matrix)), lambda: summary(matrix))
