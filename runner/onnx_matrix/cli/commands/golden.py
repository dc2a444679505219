"""`golden`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show_summary


@click.command()
@flags.targets
@click.option(
    "--into", "--output", "-o", default="golden", show_default=True, metavar="DIR", help="Where to record."
)
@click.option("--on", metavar="CELL", help="Record this cell's outputs; the same as --golden CELL.")
@flags.common
def golden(targets: tuple[str, ...], into: str, on: str | None, json_wanted: bool, **rest: Any) -> int:
    """Record a golden, with its provenance, to commit and reuse."""
    from onnx_matrix.api.golden import record_golden
    from onnx_matrix.reports.answers import goldens as answer

    if on:
        rest["golden"] = on
    goldens = record_golden(targets, into, flags.options(rest))
    show_summary(json_wanted, lambda: answer.as_json(goldens), lambda: answer.summary(goldens, into))
    return 3 if any(each.origin == "disputed" for each in goldens.values()) else 0
