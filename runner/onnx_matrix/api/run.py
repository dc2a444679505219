"""`run`: check cases on cells."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from onnx_matrix import runtimes, scope, storage
from onnx_matrix.api import report_files, selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Targets, Texts
from onnx_matrix.collector import releases, shards
from onnx_matrix.collector.plan import Part
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import Matrix

if TYPE_CHECKING:
    from onnx_matrix.collector.results import Run
    from onnx_matrix.reports.document import Document

RESULTS = "results.json"
_NEEDED_LATER = (
    "judging.elements",
    "judging.error_patterns",
    "judging.measures",
    "reports.answers.run",
    "reports.formats.as_json",
    "reports.formats.terminal",
)


@scope.opened()
def run(
    targets: Targets = (),
    on: Texts = (),
    options: Options | None = None,
    *,
    cell: str | None = None,
    shard: str | None = None,
) -> "Run":
    """Run a matrix file or cases on cells, and judge them.

    With `cell`, or a `shard` such as "2/4", run only that part of the matrix, for `collect` to merge.
    """
    options = options or Options()
    if cell is not None and shard is not None:
        raise UsageError("--cell and --shard each choose a part.", "Keep one.")
    matrix = selection.select(targets, on, options)
    part = None
    if cell is not None:
        part = _part_for(cell, matrix)
    elif shard is not None:
        part = shards.shard(matrix.cells, shard)
    cells = part.cells if part else matrix.cells
    # Without `fresh` every outcome may be cached, and a warm worker wasted.
    warm = cells if options.fresh else ()
    meanwhile = _import_ahead if options.fresh else None
    with open_checker(matrix, options, warm, meanwhile) as checker:
        from onnx_matrix.api.specs import make_plan, settle_plan
        from onnx_matrix.collector.runs import run_plan

        plan = settle_plan(make_plan(matrix, options), matrix, checker)
        finished = run_plan(plan, checker, Path(options.results), part)
    write_results_json(finished)
    report_files.write(options, lambda: document_of(finished))
    return finished


def _import_ahead() -> None:
    """Import what judges and reports a run, in the time that its workers take to start."""
    for module in _NEEDED_LATER:
        importlib.import_module(f"onnx_matrix.{module}")


def document_of(finished: "Run") -> "Document":
    from onnx_matrix.reports.answers.run import document  # `--json` alone does without it

    return document(finished)


def write_results_json(finished: "Run") -> None:
    """Write what `--json` prints into the run's folder."""
    from onnx_matrix.collector.folder import writing_to
    from onnx_matrix.reports.formats import as_json

    assert finished.folder
    with writing_to(finished.folder):
        storage.write_pieces(finished.folder / RESULTS, as_json.run_in_pieces(finished))


def _part_for(text: str, matrix: Matrix) -> Part:
    """Return the part that holds one cell, which may be spelt in any way that means the same."""
    by_name = {str(member): member for member in matrix.cells}
    member = by_name.get(text)
    if member is None:
        asked = releases.catalogue_of(matrix).cell(text)
        member = next((member for member in matrix.cells if runtimes.same_cell(member, asked)), None)
    if member is None:
        raise UsageError(f"{text} is not a cell of the matrix.", nearest(text, by_name))
    return Part(str(member), (member,))
