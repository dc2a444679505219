"""Turns the targets and flags that the user gave into a matrix."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.api.options import Options, check_numbers
from onnx_matrix.cases import CaseSource, Generation, InputRule, discovery
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.cell import Cell
from onnx_matrix.collector import releases
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import CaseEntry, Catalogue, Matrix, choices, patterns
from onnx_matrix.tolerance import Tolerance

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Texts = str | Sequence[str]
DEFAULT_FILES = ("matrix.yaml", "matrix.yml")


def listed(items: Paths) -> list[str]:
    return [os.fspath(item) for item in ([items] if isinstance(items, str | os.PathLike) else items)]


def select(targets: Paths, on: Texts, options: Options) -> Matrix:
    """Opens no model. With no target and no suite, the matrix is matrix.yaml."""
    check_numbers(options)
    words = listed(targets)
    for word in (*listed(on), *options.words(), os.fspath(options.results), os.getcwd()):
        file_kinds.require_text(word)
    if not words and not options.suite:
        words = [name for name in DEFAULT_FILES if os.path.isfile(name)][:1]
        if not words:
            raise UsageError(
                "There is no matrix.yaml here, and no case was named.",
                "Try `onnx-matrix run model.onnx --on ort@latest`, or `onnx-matrix init model.onnx`.",
            )
    files = [word for word in words if word.lower().endswith((".yaml", ".yml"))]
    if len(files) > 1:  # a shell can hand over the ._matrix.yaml that macOS leaves
        files = [word for word in files if not Path(word).name.startswith("._")]
    if len(files) > 1:
        raise UsageError(f"{files[0]} and {files[1]} are both matrices.", "Run one at a time.")
    builds = {build.name: build for build in map(choices.build_from_flag, options.build)}
    latest = releases.latest_in(Path(options.plan)) if options.plan else {}
    matrix = Matrix(builds=builds, latest=latest)
    if files:
        from onnx_matrix.matrix import reader

        file_kinds.require_text(files[0])
        matrix = replace(reader.read(Path(files[0]), releases.catalogue_of(matrix)), latest=latest)
    catalogue = releases.catalogue_of(matrix)
    paths, others = discovery.search_words([word for word in words if word not in files])
    # Cases on the command line take the place of the file's, as --on does of its runtimes.
    suites = _suites(options)
    cases = _entries([*paths, *suites], matrix) or matrix.cases
    cases = tuple(
        replace(e, suite=suites[path]) if (path := Path(e.source.path)) in suites else e for e in cases
    )
    if not cases:
        raise UsageError(f"{matrix.path} lists no cases.", "Add `cases:`, or name a case after the file.")
    if options.case:
        names = [entry.source.name for entry in cases]
        kept = {name for glob in options.case for name in patterns.select_cases(glob, names)}
        cases = tuple(entry for entry in cases if entry.source.name in kept)
    cells = tuple(dict.fromkeys(cell for text in listed(on) for cell in catalogue.cells(text)))
    passed_over = tuple(map(str, others)) if paths or suites else matrix.passed_over
    if options.case:
        passed_over = ()
    return replace(
        matrix,
        cases=_overridden(cases, options, catalogue),
        passed_over=(*passed_over, *_displaced_inputs(cases, options)),
        cells=cells or matrix.cells,
        optional=() if cells else matrix.optional,
        narrowed=cases != matrix.cases,
    )


def _suites(options: Options) -> dict[Path, str]:
    """Each case that a suite brings, and that suite."""
    if not options.suite:
        if options.op:
            raise UsageError("--op picks among the cases of a suite.", "Add --suite onnx.")
        return {}
    from onnx_matrix.cases.suites import suite_paths

    log = options.progress.say
    return {path: name for name in options.suite for path in suite_paths(name, tuple(options.op), log)}


def _entries(paths: list[Path], matrix: Matrix) -> tuple[CaseEntry, ...]:
    """A case that the matrix lists keeps its entry there; any other gets the file's tolerance and golden."""
    distinct = {os.path.abspath(path): path for path in paths}
    entries = [entry for entry in matrix.cases if os.path.abspath(entry.source.path) in distinct]
    for entry in entries:
        distinct.pop(os.path.abspath(entry.source.path), None)
    # A stranger must not take a listed case's name, and with it what the matrix expects of that case.
    taken = {entry.source.name for entry in matrix.cases}
    strangers = list(distinct.values())
    for name, path in zip(discovery.unique_names(strangers, taken), strangers, strict=True):
        entries.append(CaseEntry(CaseSource(name, str(path)), matrix.tolerance, matrix.golden))
    return tuple(entries)


def _overridden(
    cases: tuple[CaseEntry, ...], options: Options, catalogue: Catalogue
) -> tuple[CaseEntry, ...]:
    golden = choices.golden(str(options.golden), Path(), catalogue) if options.golden else None
    stated = options.tolerance()
    return tuple(
        replace(
            entry,
            source=_source(entry.source, options),
            tolerance=entry.tolerance if stated == Tolerance() else stated.over(entry.tolerance),
            golden=golden or entry.golden,
        )
        for entry in cases
    )


def _displaced_inputs(cases: tuple[CaseEntry, ...], options: Options) -> Iterator[str]:
    """The matrix's files of inputs, where a flag that generates inputs takes their place."""
    if _generates(options):
        for entry in cases:
            for spec in entry.source.inputs:
                yield spec if os.path.exists(spec) else spec.partition("=")[2]


def _generates(options: Options) -> bool:
    return bool(options.shape or options.dim or options.range or options.samples) or options.seed is not None


def _source(source: CaseSource, options: Options) -> CaseSource:
    generation, inputs = source.generation, tuple(listed(options.inputs)) or source.inputs
    if _generates(options):
        if options.inputs:
            raise UsageError(
                "Inputs cannot be both read and generated.", "Drop --inputs, or the flags that generate."
            )
        base, inputs = generation or Generation(), ()
        rules = dict(base.inputs)
        for name, shape in options.shape.items():
            rules[name] = replace(rules.get(name, InputRule()), shape=tuple(shape))
        for name, bounds in options.range.items():
            rules[name] = replace(rules.get(name, InputRule()), range=bounds)
        seed = base.seed if options.seed is None else options.seed
        generation = Generation(seed, options.samples or base.samples, base.dims | dict(options.dim), rules)
    libraries = tuple(map(os.path.abspath, (*source.libraries, *listed(options.library))))
    return replace(
        source,
        inputs=inputs,
        generation=None if inputs else generation,
        libraries=libraries,
        allow_pickle=options.allow_pickle,
    )


def require_cells(matrix: Matrix) -> tuple[Cell, ...]:
    if not matrix.cells:
        raise UsageError(
            "No cell was named.", "Add one, as in --on ort@latest, or list runtimes in a matrix."
        )
    return matrix.cells
