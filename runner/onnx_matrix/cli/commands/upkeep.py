"""`init`, `doctor`, `cache` and `schema`."""

import json
from pathlib import Path

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show
from onnx_matrix.errors import UsageError


@click.command()
@click.argument("model", type=Path)
@click.option("--inputs", multiple=True, metavar="FILE", help="Inputs that you have.")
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
    following = oslex.join(["onnx-matrix", "run", str(output)])
    show(json_wanted, lambda: {"matrix": str(output)}, lambda screen: f"Wrote {output}.\nNext: {following}")


@click.command()
@flags.json_output
def doctor(json_wanted: bool) -> int:
    """Say what this machine can run, and how to mend the rest."""
    from onnx_matrix.upkeep.doctor import examine, render

    findings = examine()
    show(json_wanted, lambda: {"findings": findings}, lambda screen: render(findings))
    return 3 if any(finding.essential and not finding.ok for finding in findings) else 0


@click.command()
@click.argument("action", type=click.Choice(["show", "prune"]), default="show")
@click.option(
    "--older-than", type=click.FloatRange(0), metavar="DAYS", help="Prune what was unused this long."
)
@click.option("--all", "everything", is_flag=True, help="Prune everything.")
@flags.json_output
def cache(action: str, older_than: float | None, everything: bool, json_wanted: bool) -> None:
    """Show the size of the cache, or prune it."""
    from onnx_matrix.upkeep.cache import DEFAULT_DAYS, prune, render, usage

    if action == "show" and (everything or older_than is not None):
        raise UsageError("These flags say what to prune.", "Write `onnx-matrix cache prune`, then the flags.")
    report = (
        prune(DEFAULT_DAYS if older_than is None else older_than, everything)
        if action == "prune"
        else usage()
    )
    show(json_wanted, lambda: {"cache": report}, lambda screen: render(report))


@click.command()
@click.argument("of", type=click.Choice(["matrix", "results"]), default="matrix")
def schema(of: str) -> None:
    """Print the JSON Schema of matrix.yaml, or of what --json prints."""
    if of == "matrix":
        from onnx_matrix.matrix.schema import json_schema
    else:
        from onnx_matrix.reports.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
