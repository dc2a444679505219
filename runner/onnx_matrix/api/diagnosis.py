"""`bisect` and `explain`."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage, versions
from onnx_matrix.api import selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Paths, Texts
from onnx_matrix.cell import Cell
from onnx_matrix.collector import CaseSpec, Plan, Run, releases
from onnx_matrix.collector.runs import run_plan
from onnx_matrix.diagnosis import bisection
from onnx_matrix.diagnosis.findings import BISECTION, DEFAULT_BUDGET, STEPS, Bisection, Explanation
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.recording import record
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import Catalogue, GoldenChoice, Matrix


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
    ends = [_end(word, cells[0], catalogue) if word else None for word in (good, bad)]
    if good and ends[0] == ends[1]:
        raise UsageError(f"--good and --bad are both {good}.", "Name two different versions.")
    if not is_range:
        cells = [*catalogue.history(cells[0]), *cells]
    cells = versions.oldest_first(dict.fromkeys([*cells, *filter(None, ends)]))
    spec = _one_spec(matrix, options)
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


def _end(word: str, like: Cell, catalogue: Catalogue) -> Cell:
    """A version, on the platform and with the options of the range."""
    version = word.rpartition("@")[2].partition("/")[0]
    if "/" in word and "@" not in word:
        raise UsageError(f"'{word}' is neither a version nor a cell.", f"Write {like.runtime}@{word}.")
    found = catalogue.resolve(like.at(version))
    if len(found) > 1:
        raise UsageError(f"'{word}' is a range.", "--good and --bad each take one version.")
    return found[0]


def _one_spec(matrix: Matrix, options: Options) -> CaseSpec:
    if len(matrix.cases) > 1:
        first = matrix.cases[0].source.name
        raise UsageError(
            f"This takes one case, and {len(matrix.cases)} were named.", f"Pick one, as in --case {first}."
        )
    return selection.load_specs(matrix, options)[0]


def explain(
    case: Paths,
    on: str | None = None,
    options: Options | None = None,
    *,
    good: str | None = None,
    steps: Collection[str] = STEPS,
    budget: float = DEFAULT_BUDGET,
) -> Explanation:
    """Explain why one case fails on one cell, within about `budget` seconds, and write a bundle."""
    return explain_with_run(case, on, options or Options(), good, steps, budget)[0]


def explain_with_run(
    case: Paths, on: str | None, options: Options, good: str | None, steps: Collection[str], budget: float
) -> tuple[Explanation, Run]:
    for step in set(steps) - set(STEPS):
        raise UsageError(f"'{step}' is not a step.", nearest(step, STEPS))
    if not 0 < budget < math.inf:
        raise UsageError(f"--budget cannot be {budget}.", "Give a number of seconds above 0.")
    matrix = selection.select(case, (), options)
    catalogue = releases.catalogue_of(matrix)
    if on is None and matrix.cases[0].golden.kind != "model":
        raise UsageError("No cell was named.", "Add the one that fails, as in --on ort@1.20.1.")
    cell = catalogue.cell(on or "ort@latest")
    good_cell = _good_cell(good, cell, catalogue) if good else None
    if good_cell and runtimes.same_cell(good_cell, cell):
        raise UsageError(f"--on and --good are both {cell}.", "Name another cell, or leave --good out.")
    with open_checker(matrix, options) as checker:
        checker.runner.warm([cell])  # it starts while the rest is imported and read
        from onnx_matrix.diagnosis import explain as explaining

        spec = _one_spec(matrix, options)
        if good_cell and spec.golden.kind == "auto" and not spec.case.has_expected:
            spec = replace(spec, golden=GoldenChoice("cell", good_cell))
        run = run_plan(Plan((spec,), (cell,)), checker, Path(options.results))
        assert run.folder
        found = explaining.explain(
            checker,
            spec,
            cell,
            good=good_cell,
            others=matrix.cells,
            steps=steps,
            budget=budget,
            repeat=options.repeat,
            folder=run.folder,
        )
    return found, run


def _good_cell(text: str, bad: Cell, catalogue: Catalogue) -> Cell:
    """A cell; or a bare version, which keeps the failing cell's platform and options."""
    is_version = text[0].isdigit() or text in ("latest", *catalogue.builds)
    return _end(text, bad, catalogue) if is_version else catalogue.cell(text)
