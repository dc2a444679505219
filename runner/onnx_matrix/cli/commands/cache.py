"""`cache`."""

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show
from onnx_matrix.errors import UsageError


@click.command()
@click.argument("action", type=click.Choice(["show", "prune"]), default="show")
@click.option(
    "--older-than", type=click.FloatRange(0), metavar="DAYS", help="Prune what was unused this long."
)
@click.option("--all", "everything", is_flag=True, help="Prune everything.")
@flags.json_output
def cache(action: str, older_than: float | None, everything: bool, json_wanted: bool) -> None:
    """Show the size of the cache, or prune it."""
    from onnx_matrix.upkeep.cache import DEFAULT_DAYS, Pruned, Usage, prune, render, usage

    if action == "show" and (everything or older_than is not None):
        raise UsageError("These flags say what to prune.", "Write `onnx-matrix cache prune`, then the flags.")
    report: Usage | Pruned
    if action == "prune":
        report = prune(DEFAULT_DAYS if older_than is None else older_than, everything)
    else:
        report = usage()
    show(json_wanted, lambda: {"cache": report}, lambda screen: render(report))
