"""The cases of matrix.yaml, each with its inputs, its tolerance and its golden."""

import os
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import CaseSource, Generation, InputRule, Rollout, discovery
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import choices, schema, tolerances
from onnx_matrix.matrix.catalogue import Catalogue
from onnx_matrix.matrix.document import Document
from onnx_matrix.matrix.model import CaseEntry, GoldenChoice, Matrix, OwnLimits
from onnx_matrix.tolerance import MetricSource, Tolerance

# A case's path, and an entry that has no path yet, and a name only if the file gives one.
_Listed = tuple[Path, CaseEntry]


def read_cases(document: Document, file: schema.MatrixFile, catalogue: Catalogue) -> Matrix:
    """Return a matrix with the file's cases, tolerance and golden, and as yet no cells."""
    with document.at("golden"):
        golden = _golden(file.golden, document, catalogue)
    shared = tolerances.from_section(file.tolerance)
    plain = CaseEntry(CaseSource("", ""), (shared,), golden, listed=True)
    listed: list[_Listed] = []
    own_limits = []
    passed_over = []
    for number, section in enumerate(file.cases):
        entry = _entry(section, number, plain, document, catalogue)
        with document.at("cases", number, "model"):
            paths, others = discovery.search(document.portable(section.model), document.folder)
            if section.name:
                _require_one_case(section.name, paths, listed)
        listed += [(path, entry) for path in paths]
        passed_over += others
        if section.tolerance:
            own_limits.append(OwnLimits(tuple(section.tolerance.outputs), tuple(map(str, paths))))
    return Matrix(
        cases=_with_names_and_paths(_without_duplicates(listed, plain)),
        tolerance=shared,
        golden=golden,
        metrics=_metric_files(document, file),
        own_limits=tuple(own_limits),
        passed_over=tuple(map(str, passed_over)),
    )


def _entry(
    section: schema.CaseSection, number: int, plain: CaseEntry, document: Document, catalogue: Catalogue
) -> CaseEntry:
    """Return `plain`, the entry that says nothing of its own, with what this section says."""
    entry = plain
    if section.golden:
        with document.at("cases", number, "golden"):
            golden = _golden(section.golden, document, catalogue)
        entry = replace(entry, golden=replace(golden, insist=golden.kind != "auto"))
    if section.tolerance:
        entry = replace(entry, tolerances=_shared_then_own(plain.tolerances[0], section.tolerance))
    with document.at("cases", number, "libraries"):
        libraries = tuple(_file_path(text, document) for text in section.libraries)
    inputs = section.inputs or schema.Inputs()
    with document.at("cases", number, "inputs"):
        generation = _generation(inputs)
        files: list[str] = []
        for text in inputs.files:
            files += _input_paths(text, document)
    source = CaseSource(section.name or "", "", tuple(files), generation, libraries=libraries)
    if section.rollout or section.feed:
        source = replace(source, rollout=Rollout(section.rollout or 0, section.feed))
    return replace(entry, source=source)


def _golden(text: str, document: Document, catalogue: Catalogue) -> GoldenChoice:
    return choices.golden(document.portable(text), document.folder, catalogue)


def _generation(inputs: schema.Inputs) -> Generation | None:
    """Return how the inputs are to be generated, or None if the section says nothing of that."""
    if inputs.model_fields_set <= {"files"}:
        return None
    if inputs.files:
        raise UsageError("These inputs are both read from files and generated.", "Keep one of the two.")
    shapes = {name: tuple(shape) for name, shape in inputs.shapes.items()}
    names = sorted({*shapes, *inputs.ranges})
    rules = {name: InputRule(shapes.get(name), inputs.ranges.get(name)) for name in names}
    return Generation(inputs.seed, inputs.samples, inputs.dims, rules, "samples" in inputs.model_fields_set)


def _input_paths(text: str, document: Document) -> list[str]:
    """Return `_file_path` for each file that FILE or NAME=FILE stands for, where FILE may be a glob."""
    if paths := file_kinds.matches(document.portable(text), document.folder):
        return list(map(str, paths))
    name, equals, rest = text.partition("=")
    if equals and not os.path.exists(document.folder / text):
        return [f"{name}={path}" for path in _input_paths(rest, document)]
    return [_file_path(text, document)]


def _file_path(text: str, document: Document) -> str:
    """Return FILE or NAME=FILE with the file, which must exist, joined to the matrix's folder."""
    name, equals, rest = text.partition("=")
    if equals and not os.path.exists(document.folder / text):
        return f"{name}={_file_path(rest, document)}"
    path = document.folder / os.path.expanduser(document.portable(text))
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist.", file_kinds.remedy_for_missing(path))
    return str(path)


def _require_one_case(name: str, paths: list[Path], earlier: list[_Listed]) -> None:
    if len(paths) > 1 or any(entry.source.name == name for _, entry in earlier):
        raise UsageError(f"The name '{name}' would belong to several cases.", "Give each its own.")


def _without_duplicates(listed: list[_Listed], plain: CaseEntry) -> list[_Listed]:
    """Drop repeated entries, and the plain entry of a case that another entry says more about."""
    detailed_paths = {os.path.abspath(path) for path, entry in listed if entry != plain}
    distinct: dict[tuple[str, str], _Listed] = {}
    for path, entry in listed:
        if entry != plain or os.path.abspath(path) not in detailed_paths:
            distinct.setdefault((os.path.abspath(path), repr(entry)), (path, entry))
    return list(distinct.values())


def _with_names_and_paths(listed: list[_Listed]) -> tuple[CaseEntry, ...]:
    """Give each entry its path, and a unique name where the file gives none."""
    taken = {entry.source.name for _, entry in listed}
    nameless = [path for path, entry in listed if not entry.source.name]
    new_names = iter(discovery.unique_names(nameless, taken))
    entries = []
    for path, entry in listed:
        name = entry.source.name or next(new_names)
        entries.append(replace(entry, source=replace(entry.source, name=name, path=str(path))))
    return tuple(entries)


def _shared_then_own(shared: Tolerance, section: schema.Tolerances) -> tuple[Tolerance, ...]:
    """Return the file's tolerance and a case's own, which is to be laid over it."""
    # A `Rule` cannot tell `ignore: false` from silence, so the section is asked which it was.
    if section.default and "ignore" in section.default.model_fields_set:
        shared = replace(shared, default=replace(shared.default, ignore=False))
    return shared, tolerances.from_section(section)


def _metric_files(document: Document, file: schema.MatrixFile) -> dict[str, MetricSource]:
    """Return the file of each metric that the matrix names."""
    sections: dict[tuple[str | int, ...], schema.Tolerances | None] = {("tolerance",): file.tolerance}
    for number, case in enumerate(file.cases):
        sections["cases", number, "tolerance"] = case.tolerance
    files: dict[str, MetricSource] = {}
    for place, section in sections.items():
        with document.at(*place):
            for name in tolerances.from_section(section).metric_names():
                files[name] = tolerances.metric_file(document.portable(name), document.folder)
    return files
