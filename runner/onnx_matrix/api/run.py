"""`run`, `collect` and `golden`."""

import itertools
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.api import selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Paths, Texts
from onnx_matrix.collector import CaseSpec, Part, Run, merge, releases, shards, stored_runs
from onnx_matrix.collector.folder import writing_to
from onnx_matrix.collector.runs import run_plan
from onnx_matrix.errors import InputError, UsageError, nearest
from onnx_matrix.evidence import recorded
from onnx_matrix.judging import Golden
from onnx_matrix.matrix import GoldenChoice, Matrix
from onnx_matrix.reports.formats import as_json

RESULTS = "results.json"
_LIMIT_FLAGS = ("--atol", "--rtol", "--cosine", "--top-k")


def run(
    targets: Paths = (),
    on: Texts = (),
    options: Options | None = None,
    *,
    cell: str | None = None,
    shard: str | None = None,
) -> Run:
    """Run a matrix file or cases on cells, and judge them.

    With `cell`, or a `shard` such as "2/4", run only that part of the matrix, for `collect` to merge.
    """
    options = options or Options()
    if cell is not None and shard is not None:
        raise UsageError("--cell and --shard each choose a part.", "Keep one.")
    matrix = selection.select(targets, on, options)
    part = None if cell is None else _part_for(cell, matrix)
    part = part if shard is None else shards.shard(matrix.cells, shard)
    with open_checker(matrix, options) as checker:
        if options.fresh:  # otherwise there may be nothing to run
            checker.runner.warm(part.cells if part else matrix.cells)
        plan = selection.make_plan(matrix, options)
        done = run_plan(plan, checker, Path(options.results), part)
    keep_answer(done)
    return done


def keep_answer(done: Run) -> None:
    """Put what `--json` prints in the run's folder."""
    assert done.folder
    with writing_to(done.folder):
        storage.write_pieces(done.folder / RESULTS, as_json.run_in_pieces(done))


def _part_for(text: str, matrix: Matrix) -> Part:
    """The cell may be spelt in any way that means the same."""
    by_name = {str(member): member for member in matrix.cells}
    member = by_name.get(text)
    if member is None:
        asked = releases.catalogue_of(matrix).cell(text)
        member = next((member for member in matrix.cells if runtimes.same_cell(member, asked)), None)
    if member is None:
        raise UsageError(f"{text} is not a cell of the matrix.", nearest(text, by_name))
    return Part(str(member), (member,))


def collect(folders: Paths = (), options: Options | None = None) -> Run:
    """Judge stored runs again, with the options' tolerance. With no folder, the newest run counts."""
    options = options or Options()
    selection.check_numbers(options)
    found = stored_runs.find_runs([Path(folder) for folder in selection.listed(folders or options.results)])
    specs = [spec for run in found.runs for spec in run.header.plan.subjects]
    selection.check_names(specs, options.tolerance())
    done = merge.collect(found, options.tolerance())
    renamed = tuple(replace(s, words=_on_new_terms(s.words, options)) for s in done.plan.subjects)
    return replace(done, plan=replace(done.plan, subjects=renamed))


def _on_new_terms(words: tuple[str, ...], options: Options) -> tuple[str, ...]:
    """A command that repeats a result must carry the tolerance that it was last judged by."""
    stale = _LIMIT_FLAGS if options.tolerance().default.is_stated else ()
    kept = (word for before, word in itertools.pairwise(("", *words)) if not {before, word} & set(stale))
    return (*kept, *options.words())


def record_golden(targets: Paths, into: str | Path, options: Options | None = None) -> dict[Path, Golden]:
    """Record each case's golden in a folder under `into`, for use as `golden`."""
    options = options or Options()
    matrix = selection.select(targets, (), options)
    specs = [_for_recording(spec, Path(into)) for spec in selection.load_specs(matrix, options)]
    with open_checker(matrix, options) as checker:
        checker.gather_goldens(specs)
        goldens = [checker.evidence_for(spec).golden for spec in specs]
    for spec, golden in zip(specs, goldens, strict=True):
        if golden.witness is None:
            raise InputError(f"Nothing was recorded. {spec.case.name}: {golden.description}")
    made = {}
    for spec, golden in zip(specs, goldens, strict=True):
        folder = recorded.write(Path(into), spec.case, golden)
        made[folder] = replace(golden, warnings=(*golden.warnings, *spec.case.notes))
    return made


def _for_recording(spec: CaseSpec, into: Path) -> CaseSpec:
    """A matrix that points at the record being renewed cannot take its golden from there."""
    choice = spec.golden
    if choice.kind == "recorded" and Path(choice.path).resolve().is_relative_to(into.resolve()):
        return replace(spec, golden=GoldenChoice())
    return replace(spec, golden=replace(choice, insist=choice.kind != "auto"))
