"""`init`."""

from pathlib import Path

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show
from onnx_matrix.errors import UsageError


@click.command()
@click.argument("model", type=Path)
@click.option("--inputs", multiple=True, metavar="FILE", help="A file, folder or glob of your inputs.")
@click.option(
    "--output", "-o", type=Path, default="matrix.yaml", show_default=True, help="The file to write."
)
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@flags.json_output
def init(model: Path, inputs: tuple[str, ...], output: Path, force: bool, json_wanted: bool) -> None:
    """Write a commented starter matrix for a model."""
    import oslex

    from onnx_matrix import storage
    from onnx_matrix.upkeep.starter import starter_matrix

    if output.suffix.lower() not in (".yaml", ".yml"):
        raise UsageError(f"{output} is not the name of a matrix.", "End it in .yaml.")
    if output.exists() and not force:
        raise UsageError(f"{output} exists.", "Name another file with --output, or replace it with --force.")
    storage.write_atomically(output, starter_matrix(model, output, inputs).encode())
    command = oslex.join(["onnx-matrix", "run", str(output)])
    show(json_wanted, lambda: {"matrix": str(output)}, lambda screen: f"Wrote {output}.\nNext: {command}")
