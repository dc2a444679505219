"""`doctor`."""

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show


@click.command()
@flags.json_output
def doctor(json_wanted: bool) -> int:
    """Say what this machine can run, and how to mend the rest."""
    from onnx_matrix.upkeep.doctor import examine, render

    findings = examine()
    show(json_wanted, lambda: {"findings": findings}, lambda screen: render(findings))
    return 3 if any(finding.essential and not finding.ok for finding in findings) else 0
