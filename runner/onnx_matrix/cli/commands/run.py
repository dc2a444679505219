"""`run`, `plan`, `collect` and `golden`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import show
from onnx_matrix.cli.report_flags import report_flags, write_reports

if TYPE_CHECKING:
    from onnx_matrix.collector import Run
    from onnx_matrix.reports.text import Screen

_GIT_SKIP = 125


def _show_run(done: "Run", json_wanted: bool) -> None:
    from onnx_matrix.reports.formats import as_json

    def text(screen: "Screen") -> str:
        from onnx_matrix.reports.formats import terminal

        return terminal.of_run(done, screen)

    show(json_wanted, lambda: as_json.of_run(done), text)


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
    html: Path | None,
    junit: Path | None,
    markdown: Path | None,
    **rest: Any,
) -> int:
    """Install the cells, run the cases, judge and report.

    A case is a model file or a folder in ONNX's test layout. With no argument, matrix.yaml is run.
    """
    from onnx_matrix.api.run import run as run_cases

    done = run_cases(targets, on, flags.options(rest), cell=cell, shard=shard)
    write_reports(done, html, junit, markdown, part=done.is_part)
    _show_run(done, json_wanted)
    if git_bisect and done.exit_code != 1 and (done.exit_code == 3 or not done.compared):
        return _GIT_SKIP
    return done.exit_code


@click.command()
@flags.targets
@flags.on
@flags.choosing
@flags.json_output
def plan(targets: tuple[str, ...], on: tuple[str, ...], json_wanted: bool, **rest: Any) -> None:
    """List the cells without running them."""
    from onnx_matrix.api import selection
    from onnx_matrix.collector.releases import latest_of
    from onnx_matrix.reports.formats import as_json, terminal

    matrix = selection.select(targets, on, flags.options(rest))
    selection.require_cells(matrix)
    show(
        json_wanted,
        lambda: as_json.of_plan(matrix, latest_of(matrix)),
        lambda screen: terminal.of_plan(matrix, screen),
    )


@click.command()
@click.argument("folders", nargs=-1)
@flags.tolerances
@flags.results
@flags.json_output
@report_flags
def collect(
    folders: tuple[str, ...],
    json_wanted: bool,
    html: Path | None,
    junit: Path | None,
    markdown: Path | None,
    **rest: Any,
) -> int:
    """Judge and report stored runs again, without running.

    Several folders are merged. With none, the newest run is taken, with all its parts.
    """
    from onnx_matrix.api.run import collect as collect_runs

    done = collect_runs(folders, flags.options(rest))
    write_reports(done, html, junit, markdown)
    _show_run(done, json_wanted)
    return done.exit_code


@click.command()
@flags.targets
@click.option(
    "--into", "--output", "-o", default="golden", show_default=True, metavar="DIR", help="Where to record."
)
@click.option("--on", metavar="CELL", help="Record this cell's outputs; the same as --golden CELL.")
@flags.common
def golden(targets: tuple[str, ...], into: str, on: str | None, json_wanted: bool, **rest: Any) -> int:
    """Record a golden, with its provenance, to commit and reuse."""
    import oslex

    from onnx_matrix.api.run import record_golden

    made = record_golden(targets, into, flags.options(rest | ({"golden": on} if on else {})))

    def text(screen: "Screen") -> str:
        notes = {folder: [entry.description, *entry.warnings] for folder, entry in made.items()}
        lines = [screen.wrap(f"{folder}: {' '.join(said)}", "  ", "") for folder, said in notes.items()]
        return "\n".join([*lines, f"Use it with --golden {oslex.quote(into)}"])

    listed = [
        {"folder": str(f), "origin": g.origin, "description": g.description, "warnings": g.warnings}
        for f, g in made.items()
    ]
    show(json_wanted, lambda: {"goldens": listed}, text)
    return 3 if any(entry.origin == "disputed" for entry in made.values()) else 0
