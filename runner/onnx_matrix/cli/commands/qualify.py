"""`qualify`."""

from typing import Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.report_flags import ReportPaths, report_flags, write_and_print


@click.command()
@flags.targets
@click.option("--from", "from_", required=True, metavar="CELL", help="What you use now, such as ort@1.18.1.")
@click.option(
    "--to", required=True, multiple=True, metavar="CELLS", help="Candidates, such as ort@1.19..latest."
)
@click.option("--explain", is_flag=True, help="Explain each distinct regression.")
@click.option(
    "--strict/--no-strict",
    default=None,
    help="Make it incomplete if anything was not compared, unless you ignored or waived it.",
)
@click.option("--speed/--no-speed", default=None, help="Also compare latency, load time and peak memory.")
@flags.common
@report_flags
def qualify(
    targets: tuple[str, ...],
    from_: str,
    to: tuple[str, ...],
    explain: bool,
    strict: bool | None,
    speed: bool | None,
    json_wanted: bool,
    reports: ReportPaths,
    **rest: Any,
) -> int:
    """Say whether you may move from one release to another.

    The cases run on the matrix's platforms, or else on this machine. Exits 0 if a candidate is go,
    1 if none is and one is no-go, and 3 if all are incomplete.
    """
    from onnx_matrix.api.qualify import qualify_with_run
    from onnx_matrix.reports.answers import qualification as answer

    qualification, run = qualify_with_run(
        targets, from_, to, flags.options(rest), explain=explain, strict=strict, speed=speed
    )
    write_and_print(
        lambda: answer.document(qualification, run),
        lambda: answer.as_json(qualification),
        qualification.exit_code,
        reports,
        json_wanted,
    )
    return qualification.exit_code
