"""`schema`."""

import json

import click


@click.command()
@click.argument("of", type=click.Choice(["matrix", "results"]), default="matrix")
def schema(of: str) -> None:
    """Print the JSON Schema of matrix.yaml, or of what --json prints."""
    if of == "matrix":
        from onnx_matrix.matrix.schema import json_schema
    else:
        from onnx_matrix.reports.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
