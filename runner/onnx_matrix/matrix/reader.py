"""From matrix.yaml to a `Matrix`. Every mistake is reported with its line."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from onnx_matrix.cases import CaseSource, Generation, InputRule, discovery
from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import choices, patterns, schema, syntax
from onnx_matrix.matrix.catalogue import Catalogue
from onnx_matrix.matrix.document import Document
from onnx_matrix.matrix.model import CaseEntry, Expectation, GoldenChoice, Matrix, OwnLimits
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.tolerance import Rule, Tolerance

MAX_CELLS = 10_000
_UNSET = ("host", "default")


def read(path: Path, catalogue: Catalogue) -> Matrix:
    """Builds already in the catalogue, from the command line, take the place of the file's."""
    document = Document(path)
    return _Reader(document, _validated(document), catalogue).matrix()


def _validated(document: Document) -> schema.MatrixFile:
    try:
        return schema.MatrixFile.model_validate(document.data())
    except ValidationError as invalid:
        error = invalid.errors()[0]
    place, context = error["loc"], error.get("ctx", {})
    if error["type"] == "mistake":
        raise document.error([*place, context["key"]], context["message"], context["remedy"])
    key = next((step for step in reversed(place) if isinstance(step, str)), "The matrix")
    if error["type"] == "missing":
        raise document.error(place, f"'{key}' is missing.", "Add it to this entry.")
    if error["type"] == "literal_error":
        typed = str(error["input"])
        raise document.error(place, f"'{typed}' is not a status.", nearest(typed, get_args(schema.Status)))
    if error["type"] == "too_long" and key in (*schema.MatrixFile.model_fields, "versions", "cells", "case"):
        raise document.error(
            place, f"{key} passes the limit of {schema.MAX_ENTRIES:,} entries.", "Use globs and ranges."
        )
    if place == ("format",):
        raise document.error(place, "This release reads only format 1.", "Upgrade onnx-matrix.")
    if error["type"] == "too_short" and not error["input"]:
        raise document.error(
            place, f"{key} is empty, which selects nothing.", "List a value, or remove the key."
        )
    wanted = {"model_type": "Input should be keys with values"}.get(error["type"], error["msg"])
    wanted = wanted.partition(", unable")[0].replace("Input should", "It should").replace("valid ", "")
    raise document.error(place, f"{key} cannot be {str(error['input'])[:60]!r}.", f"{wanted}.")


class _Reader:
    def __init__(self, document: Document, file: schema.MatrixFile, catalogue: Catalogue) -> None:
        self._document = document
        self._file = file
        self._base = document.path.parent
        self._catalogue = replace(catalogue, builds=self._builds(catalogue) | dict(catalogue.builds))
        self._own_limits: list[OwnLimits] = []
        self._passed_over: list[Path] = []

    @contextlib.contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            raise self._document.error(place, error.message, error.remedy) from None

    def matrix(self) -> Matrix:
        with self._at("golden"):
            golden = self._golden(self._file.golden)
        plain = CaseEntry(CaseSource("", ""), _tolerance(self._file.tolerance), golden, listed=True)
        cases = self._cases(plain)
        required: dict[Cell, bool] = {}
        room = MAX_CELLS
        for number, section in enumerate(self._file.runtimes):
            for cell in self._cells(section, number, room):
                room -= 1
                required[cell] = required.get(cell, False) or not section.optional
        full = list(required)
        excluded = [
            self._pattern(text, full, "exclude", number) for number, text in enumerate(self._file.exclude)
        ]
        cells = tuple(cell for cell in full if not any(pattern.matches(cell) for pattern in excluded))
        if full and not cells:
            raise self._document.error(["exclude"], "exclude leaves no cell to run.", "Narrow it.")
        optional = tuple(cell for cell in cells if not required[cell])
        expect = self._expectations([entry.source.name for entry in cases], full)
        builds, path = dict(self._catalogue.builds), str(self._document.path)
        matrix = Matrix(cases, cells, optional, expect, builds, path, plain.tolerance, golden)
        return replace(
            matrix, own_limits=tuple(self._own_limits), passed_over=tuple(map(str, self._passed_over))
        )

    def _builds(self, catalogue: Catalogue) -> dict[str, Build]:
        builds = {}
        overridden = {name.lower() for name in catalogue.builds}
        seen = set()
        for name, section in self._file.builds.items():
            given = section.model_dump(exclude_none=True, exclude={"version"})
            with self._at("builds", name):
                if len(given) != 1:
                    raise UsageError(
                        f"The build '{name}' is not one thing.", "Give one of wheel, index, python, image."
                    )
                if name.lower() in seen:
                    raise UsageError(f"The build '{name}' is given twice.", "Keep one.")
                seen.add(name.lower())
                if name.lower() not in overridden:
                    kind, value = given.popitem()
                    builds[name] = choices.build(
                        name, kind, self._portable(value), self._base, section.version
                    )
        return builds

    def _portable(self, path: str) -> str:
        """A matrix that was written on Windows is also run in CI on Linux."""
        return path if "\\" not in path or os.path.exists(self._base / path) else path.replace("\\", "/")

    def _golden(self, text: str) -> GoldenChoice:
        return choices.golden(self._portable(text), self._base, self._catalogue)

    def _cases(self, plain: CaseEntry) -> tuple[CaseEntry, ...]:
        """`plain` is an entry that says nothing of its own."""
        found: list[tuple[Path, CaseEntry]] = []
        for number, section in enumerate(self._file.cases):
            with self._at("cases", number, "golden"):
                own = section.golden and self._golden(section.golden)
            with self._at("cases", number, "libraries"):
                libraries = tuple(map(self._file_path, section.libraries))
            with self._at("cases", number, "inputs"):
                source = replace(self._source(section), libraries=libraries)
            with self._at("cases", number, "model"):
                paths, others = discovery.search(self._portable(section.model), self._base)
                if section.name and (len(paths) > 1 or any(section.name == e.source.name for _, e in found)):
                    raise UsageError(
                        f"The name '{section.name}' would belong to several cases.", "Give each its own."
                    )
            self._passed_over += others
            tolerance = plain.tolerance
            if section.tolerance:
                tolerance = _own_tolerance(section.tolerance, plain.tolerance)
                self._own_limits.append(OwnLimits(tuple(section.tolerance.outputs), tuple(map(str, paths))))
            golden = replace(own, insist=own.kind != "auto") if own else plain.golden
            found += [(path, CaseEntry(source, tolerance, golden, listed=True)) for path in paths]
        return _named(found, plain)

    def _source(self, section: schema.CaseSection) -> CaseSource:
        inputs = section.inputs or schema.Inputs()
        generation = None
        if inputs.model_fields_set - {"files"}:
            if inputs.files:
                raise UsageError(
                    "These inputs are both read from files and generated.", "Keep one of the two."
                )
            shapes = {name: tuple(shape) for name, shape in inputs.shapes.items()}
            rules = {
                name: InputRule(shapes.get(name), inputs.ranges.get(name))
                for name in sorted({*shapes, *inputs.ranges})
            }
            generation = Generation(inputs.seed, inputs.samples, inputs.dims, rules)
        return CaseSource(section.name or "", "", tuple(map(self._file_path, inputs.files)), generation)

    def _file_path(self, text: str) -> str:
        name, equals, rest = text.partition("=")
        if equals and not os.path.exists(self._base / text):
            return f"{name}={self._file_path(rest)}"
        path = self._base / os.path.expanduser(self._portable(text))
        if not os.path.exists(path):
            beside = sorted(os.listdir(path.parent)) if os.path.isdir(path.parent) else []
            raise UsageError(
                f"{path} does not exist.", nearest(path.name, beside) if beside else "Check the path."
            )
        return str(path)

    def _cells(self, section: Any, number: int, room: int) -> Iterator[Cell]:
        with self._at("runtimes", number, "name"):
            named = syntax.parse_parts(section.name)
            if named.version and section.versions:
                raise UsageError("The version is in both name and versions.", "Keep one.")
        axes = []
        for key in filter(lambda key: getattr(section, key), schema.OPTION_AXES):
            axes.append(
                [None if value.lower() in _UNSET else f"{key}={value}" for value in getattr(section, key)]
            )
            for index, part in enumerate(axes[-1]):
                with self._at("runtimes", number, key, index):
                    syntax.parse(f"{section.name}/{part or ''}")
        placed = []
        for index, platform in enumerate(section.platforms or ["host"]):
            with self._at("runtimes", number, "platforms", index):
                typed = syntax.parse(f"{section.name}/{'' if platform.lower() in _UNSET else platform}")
            for position, version in enumerate(section.versions or [typed.version]):
                with self._at("runtimes", number, "versions", position):
                    placed += self._catalogue.resolve(replace(typed, version=version.strip()))
                    if len(placed) * math.prod(map(len, axes)) > room:
                        raise UsageError(f"The matrix passes the limit of {MAX_CELLS:,} cells.", "Split it.")
        for parts, cell in itertools.product(itertools.product(*axes), placed):
            with self._at("runtimes", number):
                options = syntax.parse("/".join([cell.series, *filter(None, parts)])).options
            yield replace(cell, options=options)

    def _pattern(self, text: str, cells: list[Cell], *place: str | int) -> Pattern:
        with self._at(*place):
            pattern = patterns.parse(text, self._catalogue, cells)
            if not any(map(pattern.matches, cells)):
                raise UsageError(f"'{text}' matches no cell of the matrix.", nearest(text, map(str, cells)))
        return pattern

    def _expectations(self, names: list[str], cells: list[Cell]) -> tuple[Expectation, ...]:
        ranked: list[tuple[tuple[int, int, int], Expectation]] = []
        for number, section in enumerate(self._file.expect):
            texts = enumerate(section.cells)
            selectors = [self._pattern(text, cells, "expect", number, "cells", i) for i, text in texts]
            if len(ranked) + len(section.case) * len(selectors) > schema.MAX_ENTRIES:
                message = f"expect passes the limit of {schema.MAX_ENTRIES:,} pairs of a case and a pattern."
                raise self._document.error(["expect", number], message, "Use globs and ranges.")
            for index, glob in enumerate(section.case):
                with self._at("expect", number, "case", index):
                    cases = patterns.select_cases(glob, names)
                exactness = (glob in names) + (glob != "*")
                for pattern in selectors or [Pattern()]:
                    parts, narrowness = pattern.specificity
                    rank = (parts + exactness, exactness, narrowness)
                    ranked.append((rank, Expectation(cases, pattern, section.status, section.why)))
        return tuple(expectation for _, expectation in sorted(ranked, key=lambda entry: entry[0]))


def _named(found: list[tuple[Path, CaseEntry]], plain: CaseEntry) -> tuple[CaseEntry, ...]:
    """A case that a glob finds gives way to an entry that says more about it."""
    detailed = {os.path.abspath(path) for path, entry in found if entry != plain}
    kept: dict[tuple[str, str], tuple[Path, CaseEntry]] = {}
    for path, entry in found:
        if entry != plain or os.path.abspath(path) not in detailed:
            kept.setdefault((os.path.abspath(path), repr(entry)), (path, entry))
    taken = {entry.source.name for _, entry in kept.values()}
    nameless = [path for path, entry in kept.values() if not entry.source.name]
    unnamed = iter(discovery.unique_names(nameless, taken))
    entries = []
    for path, entry in kept.values():
        name = entry.source.name or next(unnamed)
        entries.append(replace(entry, source=replace(entry.source, name=name, path=str(path))))
    return tuple(entries)


def _own_tolerance(section: schema.Tolerances, shared: Tolerance) -> Tolerance:
    """A case's tolerance over the file's. `ignore: false` counts, which a rule cannot tell from silence."""
    if section.default and "ignore" in section.default.model_fields_set:
        shared = replace(shared, default=replace(shared.default, ignore=False))
    return _tolerance(section).over(shared)


def _tolerance(section: schema.Tolerances | None) -> Tolerance:
    if section is None:
        return Tolerance()
    outputs = {name: Rule(**rule.model_dump()) for name, rule in section.outputs.items()}
    return Tolerance(Rule(**section.default.model_dump()) if section.default else Rule(), outputs)
