"""`bisect`: find the releases on which a case fails, or is slower or larger."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import scope, storage, versions
from onnx_matrix.api import report_files, selection, speed_limits
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Targets, Texts
from onnx_matrix.api.specs import load_one_spec, settle_specs
from onnx_matrix.api.speed_limits import Speed
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.collector.results import Run
from onnx_matrix.collector.runs import record_run
from onnx_matrix.diagnosis import bisection
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.findings import BISECTION, Bisection
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import Catalogue


def bisect(
    case: Targets,
    on: Texts = (),
    options: Options | None = None,
    *,
    good: str | None = None,
    bad: str | None = None,
    speed: Speed = False,
    measure: Texts = (),
) -> Bisection:
    """Find the windows of releases on which one case fails. `good` and `bad` are versions or builds.

    With `speed` or `measure`, find those that are worse than `good`, or than the oldest in the range.
    """
    from onnx_matrix.reports.answers.bisection import document

    options = options or Options()
    answer, run = bisect_with_run(case, on, options, good, bad, speed, measure)
    report_files.write(options, lambda: document(answer, run))
    return answer


@scope.opened()
def bisect_with_run(
    case: Targets,
    on: Texts,
    options: Options,
    good: str | None,
    bad: str | None,
    speed: Speed = False,
    measure: Texts = (),
) -> tuple[Bisection, Run]:
    """Do as `bisect` does, and also return the probes as a run, for the reports."""
    matrix = selection.select(case, on, options)
    limits = speed_limits.choose(matrix, speed, measure)
    catalogue = releases.catalogue_of(matrix)
    written_as_cells = [catalogue.cell(word) for word in (good, bad) if word and "@" in word]
    cells = _one_series(matrix.cells, written_as_cells, catalogue)
    good_cell = selection.cell_at_version(good, cells[0], catalogue) if good else None
    bad_cell = selection.cell_at_version(bad, cells[0], catalogue) if bad else None
    if good and good_cell == bad_cell:
        raise UsageError(f"--good and --bad are both {good}.", "Name two different versions.")
    is_range = len(matrix.cells) > 1 or ".." in "".join(on)
    if not is_range:
        cells = [*catalogue.history(cells[0]), *cells]
    cells += [end for end in (good_cell, bad_cell) if end]
    cells = versions.oldest_first(dict.fromkeys(cells))
    spec = load_one_spec(matrix, options)
    with open_checker(matrix, options) as checker:
        (spec,) = settle_specs([spec], matrix, checker)
        prober = Prober(checker, spec, Failure(), repeat=options.repeat)
        if limits:
            from onnx_matrix.diagnosis.speed.releases import bisect as bisect_speed

            answer = bisect_speed(prober, cells, limits, good_cell, bad_cell)
        else:
            answer = bisection.bisect(prober, cells, good_cell, bad_cell)
        # The run is that of the user's file, so it must not hold what a restamped copy did.
        on_the_file = prober.seen | prober.refusals
        results = [on_the_file[cell] for cell in cells if cell in on_the_file]
        run = record_run(spec, results, checker, Path(options.results))
    answer = replace(answer, case_notes=spec.case.notes, not_reached=spec.case.not_reached)
    assert run.folder
    storage.save(run.folder / BISECTION, answer)
    return answer, run


def _one_series(on: tuple[Cell, ...], ends: list[Cell], catalogue: Catalogue) -> list[Cell]:
    """Return the cells to search, which must all be one runtime on one platform.

    With no `on`, an end that is written as a cell says where to search.
    """
    qualified = [end for end in ends if end.qualifiers()]
    if on:
        cells = list(on)
    elif ends:
        cells = (qualified or ends)[:1]
    else:
        cells = list(catalogue.cells("ort"))
    # An end that names the runtime and nothing more fits any platform.
    binding = [end for end in ends if end.qualifiers() or end.runtime != cells[0].runtime]
    series = list(dict.fromkeys(cell.series for cell in (*cells, *binding)))
    if len(series) > 1:
        raise UsageError(
            f"bisect follows one runtime on one platform, and these cells have {series[0]} and {series[1]}.",
            f"Name one range, as in --on {cells[0].at(cells[0].version + '..latest')}.",
        )
    return cells
