"""From matrix.yaml to a `Matrix`. Every mistake is reported with its line."""

import itertools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx_matrix.cell import CONFIG_PREFIX, Build, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import choices, patterns, schema, syntax, validation
from onnx_matrix.matrix.case_entries import read_cases
from onnx_matrix.matrix.catalogue import Catalogue
from onnx_matrix.matrix.document import Document
from onnx_matrix.matrix.model import Expectation, Matrix
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.matrix.policy_entries import read_policy

MAX_CELLS = 10_000
# Words that leave a platform or an option as it is.
_UNSET = ("host", "default")


def read(path: Path, catalogue: Catalogue) -> Matrix:
    """Read a matrix file. Builds that the catalogue has, from the command line, replace the file's."""
    document = Document(path)
    return _Reader(document, validation.validate(document), catalogue).matrix()


class _Reader:
    def __init__(self, document: Document, file: schema.MatrixFile, catalogue: Catalogue) -> None:
        self._document = document
        self._file = file
        self._catalogue = replace(catalogue, builds=self._builds(catalogue) | dict(catalogue.builds))

    def matrix(self) -> Matrix:
        matrix = read_cases(self._document, self._file, self._catalogue)
        is_required = self._all_cells()
        all_cells = list(is_required)
        cells = self._without_excluded(all_cells)
        case_names = [entry.source.name for entry in matrix.cases]
        return replace(
            matrix,
            cells=cells,
            optional=tuple(cell for cell in cells if not is_required[cell]),
            expect=self._expectations(case_names, all_cells),
            builds=dict(self._catalogue.builds),
            path=str(self._document.path),
            policy=read_policy(self._document, self._file, case_names),
        )

    def _builds(self, catalogue: Catalogue) -> dict[str, Build]:
        """Return the file's builds, except for those that the catalogue has already."""
        builds = {}
        overridden = {name.lower() for name in catalogue.builds}
        seen = set()
        for name, section in self._file.builds.items():
            sources = section.model_dump(exclude_none=True, exclude={"version"})
            with self._document.at("builds", name):
                if len(sources) != 1:
                    remedy = "Give one of wheel, index, python, image."
                    raise UsageError(f"The build '{name}' is not one thing.", remedy)
                if name.lower() in seen:
                    raise UsageError(f"The build '{name}' is given twice.", "Keep one.")
                seen.add(name.lower())
                if name.lower() not in overridden:
                    kind, value = sources.popitem()
                    value = self._document.portable(value)
                    builds[name] = choices.build(name, kind, value, self._document.folder, section.version)
        return builds

    def _all_cells(self) -> dict[Cell, bool]:
        """Return every cell that `runtimes` lists, and whether some entry lists it as not optional."""
        is_required: dict[Cell, bool] = {}
        room = MAX_CELLS
        for number, section in enumerate(self._file.runtimes):
            cells = self._cells_of(section, number, room)
            room -= len(cells)
            for cell in cells:
                is_required[cell] = is_required.get(cell, False) or not section.optional
        return is_required

    def _cells_of(self, section: Any, number: int, room: int) -> list[Cell]:
        """Return the cells of one entry of `runtimes`, which may be no more than `room`."""
        with self._document.at("runtimes", number, "name"):
            named = syntax.parse_parts(section.name)
            if named.version and section.versions:
                raise UsageError("The version is in both name and versions.", "Keep one.")
        axes = [
            self._option_axis(section, number, key) for key in schema.OPTION_AXES if getattr(section, key)
        ]
        axes += [self._config_axis(section, number, key) for key in section.config or {}]
        combinations = math.prod(map(len, axes))
        releases = self._releases_on_platforms(section, number, room // combinations)
        cells = []
        for parts in itertools.product(*axes):
            for cell in releases:
                with self._document.at("runtimes", number):
                    options = syntax.parse("/".join([cell.series, *parts])).options
                cells.append(replace(cell, options=options))
        return cells

    def _option_axis(self, section: Any, number: int, key: str) -> list[str]:
        """Return each value of an option as a part of a cell string. The default is an empty part."""
        parts = []
        for index, value in enumerate(getattr(section, key)):
            part = "" if value.lower() in _UNSET else f"{key}={value}"
            with self._document.at("runtimes", number, key, index):
                syntax.parse(f"{section.name}/{part}")
            parts.append(part)
        return parts

    def _config_axis(self, section: Any, number: int, key: str) -> list[str]:
        """Do as `_option_axis` does for a config entry, whose values the file has without escapes."""
        parts = []
        for index, value in enumerate(section.config[key]):
            part = f"{CONFIG_PREFIX}{syntax.escaped(key)}={syntax.escaped(value)}"
            with self._document.at("runtimes", number, "config", key, index):
                syntax.parse(f"{section.name}/{part}")
            parts.append("" if value.lower() == "default" else part)
        return parts

    def _releases_on_platforms(self, section: Any, number: int, room: int) -> list[Cell]:
        """Return a cell for each version of an entry on each of its platforms, at most `room` of them."""
        cells = []
        for index, platform in enumerate(section.platforms or ["host"]):
            part = "" if platform.lower() in _UNSET else platform
            with self._document.at("runtimes", number, "platforms", index):
                typed = syntax.parse(f"{section.name}/{part}")
            for position, version in enumerate(section.versions or [typed.version]):
                with self._document.at("runtimes", number, "versions", position):
                    cells += self._catalogue.resolve(replace(typed, version=version.strip()))
                    if len(cells) > room:
                        raise UsageError(f"The matrix passes the limit of {MAX_CELLS:,} cells.", "Split it.")
        return cells

    def _without_excluded(self, all_cells: list[Cell]) -> tuple[Cell, ...]:
        cells = all_cells
        for number, text in enumerate(self._file.exclude):
            pattern = self._pattern(text, all_cells, "exclude", number)
            cells = [cell for cell in cells if not pattern.matches(cell)]
        if all_cells and not cells:
            raise self._document.error(["exclude"], "exclude leaves no cell to run.", "Narrow it.")
        return tuple(cells)

    def _pattern(self, text: str, cells: list[Cell], *place: str | int) -> Pattern:
        """Parse a pattern, which must match one of `cells`."""
        with self._document.at(*place):
            pattern = patterns.parse(text, self._catalogue, cells)
            if not any(map(pattern.matches, cells)):
                raise UsageError(f"'{text}' matches no cell of the matrix.", nearest(text, map(str, cells)))
        return pattern

    def _expectations(self, case_names: list[str], cells: list[Cell]) -> tuple[Expectation, ...]:
        """Return an expectation for each case glob and cell pattern under `expect`, least specific first."""
        ranked: list[tuple[tuple[int, int, int], Expectation]] = []
        for number, section in enumerate(self._file.expect):
            cell_patterns = [
                self._pattern(text, cells, "expect", number, "cells", index)
                for index, text in enumerate(section.cells)
            ]
            if len(ranked) + len(section.case) * len(cell_patterns) > schema.MAX_ENTRIES:
                message = f"expect passes the limit of {schema.MAX_ENTRIES:,} pairs of a case and a pattern."
                raise self._document.error(["expect", number], message, "Use globs and ranges.")
            for index, glob in enumerate(section.case):
                with self._document.at("expect", number, "case", index):
                    cases = patterns.select_cases(glob, case_names)
                exactness = _exactness(glob, case_names)
                for pattern in cell_patterns or [Pattern()]:
                    parts, narrowness = pattern.specificity
                    rank = (parts + exactness, exactness, narrowness)
                    ranked.append((rank, Expectation(cases, pattern, section.status, section.why)))
        ranked.sort(key=lambda entry: entry[0])
        return tuple(expectation for _, expectation in ranked)


def _exactness(glob: str, case_names: list[str]) -> int:
    """Rate how closely a glob names its cases: 0 for `*`, 1 for another glob and 2 for a case's name."""
    exactness = 0 if glob == "*" else 1
    if glob in case_names:
        exactness += 1
    return exactness
