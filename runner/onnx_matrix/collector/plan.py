"""Everything that a run is to check, fixed before it starts."""

from dataclasses import dataclass, field
from pathlib import Path

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.matrix import Expectation, GoldenChoice
from onnx_matrix.tolerance import Tolerance


@dataclass(frozen=True, slots=True)
class CaseSpec:
    """A case, and the terms on which it is judged."""

    case: Case
    tolerance: Tolerance = field(default_factory=Tolerance)
    golden: GoldenChoice = field(default_factory=GoldenChoice)
    words: tuple[str, ...] = ()
    """What names this case, on these terms, on a command line."""

    def command(self, verb: str, *more: object) -> str:
        import oslex

        return oslex.join(["onnx-matrix", verb, *self.words, *map(str, more)])

    def content(self) -> str:
        """A digest of the model, inputs and expected outputs, the same on every machine."""
        return storage.digest(self.case.model.digest, self.case.data_sets)


@dataclass(frozen=True)
class Plan:
    subjects: tuple[CaseSpec, ...]
    cells: tuple[Cell, ...]
    optional: tuple[Cell, ...] = ()
    expect: tuple[Expectation, ...] = ()
    repeat: int = 1

    def fingerprint(self) -> str:
        """Equal for two plans exactly when their parts belong together. It holds no path."""
        specs = [
            (s.case.name, s.content(), s.case.tolerance, s.tolerance, s.golden.kind, str(s.golden.cell))
            for s in self.subjects
        ]
        expect = [
            (e.cases, str(e.cells.named), e.cells.versions, e.cells.cuda_versions, e.status)
            for e in self.expect
        ]
        cells = [list(map(str, group)) for group in (self.cells, self.optional)]
        # Yesterday's part must not stand in for a wheel or a library that has been built again since.
        files = [cell.build.wheel for cell in self.cells if cell.build and cell.build.wheel]
        files += [library for spec in self.subjects for library in spec.case.libraries]
        files += [s.golden.path for s in self.subjects if s.golden.kind in ("model", "outputs")]
        built = [storage.file_digest(Path(file)) for file in dict.fromkeys(files)]
        built += _index_builds(self.cells)
        return storage.digest(specs, cells, expect, built, self.repeat)[:16]


def _index_builds(cells: tuple[Cell, ...]) -> list[str]:
    """For each build from another index, a digest of the wheels that it has there now."""
    wanted = [runtimes.requirements_of(cell) for cell in cells if cell.build and cell.build.index]
    if not wanted:
        return []
    from onnx_matrix.packages.pypi import builds

    distinct = {
        (requirements.index, requirements.package, requirements.version): requirements
        for requirements in wanted
    }
    return [builds.listing_digest(requirements) for requirements in distinct.values()]


@dataclass(frozen=True)
class Part:
    """The share of a plan that one nox session or one shard runs."""

    label: str
    cells: tuple[Cell, ...]
