"""`bisect`: find the releases on which a case fails."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage, versions
from onnx_matrix.api import selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Paths, Texts
from onnx_matrix.api.specs import load_one_spec
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Run, releases
from onnx_matrix.collector.runs import record
from onnx_matrix.diagnosis import bisection
from onnx_matrix.diagnosis.findings import BISECTION, Bisection
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import Catalogue


def bisect(
    case: Paths,
    on: Texts = (),
    options: Options | None = None,
    *,
    good: str | None = None,
    bad: str | None = None,
) -> Bisection:
    """Find the windows of releases on which one case fails. `good` and `bad` are versions or builds."""
    return bisect_with_run(case, on, options or Options(), good, bad)[0]


def bisect_with_run(
    case: Paths, on: Texts, options: Options, good: str | None, bad: str | None
) -> tuple[Bisection, Run]:
    matrix = selection.select(case, on, options)
    catalogue = releases.catalogue_of(matrix)
    named = [catalogue.cell(word) for word in (good, bad) if word and "@" in word]
    cells = _one_series(matrix.cells, named, catalogue)
    is_range = len(matrix.cells) > 1 or ".." in "".join(on)
    ends = [cell_at_version(word, cells[0], catalogue) if word else None for word in (good, bad)]
    if good and ends[0] == ends[1]:
        raise UsageError(f"--good and --bad are both {good}.", "Name two different versions.")
    if not is_range:
        cells = [*catalogue.history(cells[0]), *cells]
    cells = versions.oldest_first(dict.fromkeys([*cells, *filter(None, ends)]))
    spec = load_one_spec(matrix, options)
    with open_checker(matrix, options) as checker:
        prober = Prober(checker, spec, options.repeat)
        found = replace(bisection.bisect(prober, cells, *ends), case_notes=spec.case.notes)
        tried = tuple(cell for cell in cells if cell in prober.seen)
        run = record(spec, prober.results(tried), checker, Path(options.results))
    assert run.folder
    storage.save(run.folder / BISECTION, found)
    return found, run


def _one_series(on: tuple[Cell, ...], ends: list[Cell], catalogue: Catalogue) -> list[Cell]:
    """An end that is written as a cell says where to search, and what it names must agree with the rest."""
    cells = on or sorted(ends, key=lambda end: not end.qualifiers())[:1] or catalogue.cells("ort")
    telling = [end for end in ends if end.qualifiers() or end.runtime != cells[0].runtime]
    series = list(dict.fromkeys(cell.series for cell in (*cells, *telling)))
    if len(series) > 1:
        raise UsageError(
            f"bisect follows one runtime on one platform, and these cells have {series[0]} and {series[1]}.",
            f"Name one range, as in --on {cells[0].at(cells[0].version + '..latest')}.",
        )
    return list(cells)


def cell_at_version(word: str, like: Cell, catalogue: Catalogue) -> Cell:
    """A version, on the platform and with the options of the range."""
    version = word.rpartition("@")[2].partition("/")[0]
    if "/" in word and "@" not in word:
        raise UsageError(f"'{word}' is neither a version nor a cell.", f"Write {like.runtime}@{word}.")
    found = catalogue.resolve(like.at(version))
    if len(found) > 1:
        raise UsageError(f"'{word}' is a range.", "--good and --bad each take one version.")
    return found[0]
