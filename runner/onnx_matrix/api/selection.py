"""Turns the targets and flags that the user gave into a matrix."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from onnx_matrix.api import in_memory, overrides
from onnx_matrix.api.options import Options, check_numbers
from onnx_matrix.cases import CaseSource, discovery
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import CaseEntry, Catalogue, Matrix, choices, patterns

if TYPE_CHECKING:
    from onnx import ModelProto

Targets: TypeAlias = "str | os.PathLike[str] | ModelProto | Sequence[str | os.PathLike[str] | ModelProto]"
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Texts = str | Sequence[str]
DEFAULT_FILES = ("matrix.yaml", "matrix.yml")


def as_strings(items: Paths) -> list[str]:
    """Return one path or text, or several, as a list of strings."""
    if isinstance(items, str | os.PathLike):
        return [os.fspath(items)]
    return [os.fspath(item) for item in items]


def as_list(targets: Targets) -> list[Any]:
    """Return one target, or several, as a list of paths and ModelProtos."""
    is_many = isinstance(targets, Iterable) and not isinstance(targets, str | bytes)
    listed: list[Any] = list(targets) if is_many else [targets]  # type: ignore[arg-type]
    for target in listed:
        if not isinstance(target, str | os.PathLike) and not in_memory.is_model(target):
            raise UsageError(f"A {type(target).__name__} is no model.", "Pass a path or an onnx.ModelProto.")
    return listed


def is_matrix(target: object) -> bool:
    return isinstance(target, str | os.PathLike) and os.fspath(target).lower().endswith((".yaml", ".yml"))


def _as_word(target: Any, options: Options) -> str:
    """Return the target's path. A model in memory is saved for that."""
    if in_memory.is_model(target):
        return str(in_memory.save_model(target, Path(options.results)))
    return str(os.fspath(target))


def select(targets: Targets, on: Texts, options: Options) -> Matrix:
    """Return the matrix to run, without opening a model. With no target and no suite, it is matrix.yaml."""
    _check_words(on, options)
    words = [_as_word(target, options) for target in as_list(targets)]
    if not words and not options.suite:
        words = [_default_file()]
    file = _matrix_file(words)
    matrix = _read_matrix(file, options)
    catalogue = releases.catalogue_of(matrix)
    paths, not_cases = discovery.search_words([word for word in words if word != file])
    suites = _suites(options)
    cases = _choose_cases(matrix, paths, suites, options.case)
    cells: list[Cell] = []
    for text in as_strings(on):
        cells += catalogue.cells(text)
    if options.case:
        passed_over: tuple[str, ...] = ()
    elif paths or suites:
        passed_over = tuple(map(str, not_cases))
    else:
        passed_over = matrix.passed_over
    return replace(
        matrix,
        cases=overrides.apply(cases, options, catalogue),
        passed_over=(*passed_over, *overrides.displaced_inputs(cases, options)),
        cells=tuple(dict.fromkeys(cells)) or matrix.cells,
        optional=() if cells else matrix.optional,
        metrics=matrix.metrics | options.metrics(),
        narrowed=cases != matrix.cases,
    )


def file_or_empty(file: str | None, on: Texts, options: Options) -> Matrix:
    """Return the file's matrix, or an empty one, for a command that needs no case."""
    _check_words(on, options)
    return _read_matrix(file, options)


def _check_words(on: Texts, options: Options) -> None:
    check_numbers(options)
    for text in (*as_strings(on), *options.words(), os.fspath(options.results), os.getcwd()):
        file_kinds.require_text(text)


def _default_file() -> str:
    for name in DEFAULT_FILES:
        if os.path.isfile(name):
            return name
    raise UsageError(
        "There is no matrix.yaml here, and no case was named.",
        "Try `onnx-matrix run model.onnx --on ort@latest`, or `onnx-matrix init model.onnx`.",
    )


def _matrix_file(words: list[str]) -> str | None:
    """Return the one target that is a matrix file, if there is one."""
    files = list(filter(is_matrix, words))
    if len(files) > 1:  # a shell can hand over the ._matrix.yaml that macOS leaves
        files = [word for word in files if not Path(word).name.startswith("._")]
    if len(files) > 1:
        raise UsageError(f"{files[0]} and {files[1]} are both matrices.", "Run one at a time.")
    return files[0] if files else None


def _read_matrix(file: str | None, options: Options) -> Matrix:
    """Return the file's matrix, or an empty one, with the builds and the plan that the flags name."""
    builds = {build.name: build for build in map(choices.build_from_flag, options.build)}
    latest = releases.latest_in(Path(options.plan)) if options.plan else {}
    empty = Matrix(builds=builds, latest=latest)
    if file is None:
        return empty
    from onnx_matrix.matrix import reader

    file_kinds.require_text(file)
    return replace(reader.read(Path(file), releases.catalogue_of(empty)), latest=latest)


def _choose_cases(
    matrix: Matrix, paths: list[Path], suites: dict[Path, str], globs: Sequence[str]
) -> tuple[CaseEntry, ...]:
    # Cases on the command line take the place of the file's, as --on does of its runtimes.
    cases = []
    for entry in entries_for([*paths, *suites], matrix) or matrix.cases:
        suite = suites.get(Path(entry.source.path))
        cases.append(replace(entry, suite=suite) if suite else entry)
    if not cases:
        raise UsageError(f"{matrix.path} lists no cases.", "Add `cases:`, or name a case after the file.")
    if not globs:
        return tuple(cases)
    names = [entry.source.name for entry in cases]
    kept: set[str] = set()
    for glob in globs:
        kept.update(patterns.select_cases(glob, names))
    return tuple(entry for entry in cases if entry.source.name in kept)


def _suites(options: Options) -> dict[Path, str]:
    """Return the path of each case that a suite brings, with that suite's name."""
    if not options.suite:
        if options.op:
            raise UsageError("--op picks among the cases of a suite.", "Add --suite onnx.")
        return {}
    from onnx_matrix.cases.suites import suite_paths

    suites = {}
    for name in options.suite:
        for path in suite_paths(name, tuple(options.op), options.progress.say):
            suites[path] = name
    return suites


def entries_for(paths: list[Path], matrix: Matrix) -> tuple[CaseEntry, ...]:
    """Return each path's entry in the matrix. An unlisted one gets the file's tolerance and golden."""
    distinct = {os.path.abspath(path): path for path in paths}
    entries = [entry for entry in matrix.cases if os.path.abspath(entry.source.path) in distinct]
    for entry in entries:
        distinct.pop(os.path.abspath(entry.source.path), None)
    # An unlisted case must not take a listed case's name, and with it what the matrix expects of that case.
    taken = {entry.source.name for entry in matrix.cases}
    unlisted = list(distinct.values())
    for name, path in zip(discovery.unique_names(unlisted, taken), unlisted, strict=True):
        entries.append(CaseEntry(CaseSource(name, str(path)), (matrix.tolerance,), matrix.golden))
    return tuple(entries)


def require_cells(matrix: Matrix) -> tuple[Cell, ...]:
    if not matrix.cells:
        raise UsageError(
            "No cell was named.", "Add one, as in --on ort@latest, or list runtimes in a matrix."
        )
    return matrix.cells


def cell_at_version(word: str, like: Cell, catalogue: Catalogue) -> Cell:
    """Return the cell `like` at the one version that `word` names."""
    version = word.rpartition("@")[2].partition("/")[0]
    if "/" in word and "@" not in word:
        raise UsageError(f"'{word}' is neither a version nor a cell.", f"Write {like.runtime}@{word}.")
    cells = catalogue.resolve(like.at(version))
    if len(cells) > 1:
        raise UsageError(f"'{word}' is a range.", "--good and --bad each take one version.")
    return cells[0]
