"""Everything that a run is to check, fixed before it starts."""

from pathlib import Path

from msgspec import field

from onnx_matrix import runtimes, storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.matrix import Expectation, GoldenChoice
from onnx_matrix.record import Record
from onnx_matrix.tolerance import Tolerance


def command_line(*words: str) -> str:
    """Return a command of onnx-matrix, quoted for the host's shell."""
    import oslex

    return oslex.join(["onnx-matrix", *words])


class CaseSpec(Record):
    """A case, with the tolerance and the golden that it is judged by."""

    case: Case
    tolerance: Tolerance = field(default_factory=Tolerance)
    golden: GoldenChoice = field(default_factory=GoldenChoice)
    words: tuple[str, ...] = ()
    """The arguments that name this case, its tolerance and its golden on a command line."""

    def command(self, verb: str, *more: object) -> str:
        """Return the command line that applies `verb` to this case, quoted for the host's shell."""
        return command_line(verb, *self.words, *map(str, more))

    def content(self) -> str:
        """Return a digest of the model, inputs and expected outputs, the same on every machine."""
        return storage.digest(self.case.model.source_digest, self.case.data_sets)


class Plan(Record):
    subjects: tuple[CaseSpec, ...]
    cells: tuple[Cell, ...]
    optional: tuple[Cell, ...] = ()
    expect: tuple[Expectation, ...] = ()
    repeat: int = 1

    def fingerprint(self) -> str:
        """Return a digest that two plans share exactly when their parts belong together. It holds no path."""
        specs = [_spec_identity(spec) for spec in self.subjects]
        cells = [list(map(str, self.cells)), list(map(str, self.optional))]
        expect = [_expectation_identity(expectation) for expectation in self.expect]
        # Yesterday's part must not stand in for a wheel or a library that has been built again since.
        built = [storage.file_digest(Path(file)) for file in self._files()]
        built += _index_builds(self.cells)
        return storage.digest(specs, cells, expect, built, self.repeat)[:16]

    def _files(self) -> list[str]:
        """Return the wheels, libraries and golden files that the plan names, each once."""
        files = [cell.build.wheel for cell in self.cells if cell.build and cell.build.wheel]
        for spec in self.subjects:
            files += spec.case.libraries
        files += [spec.golden.path for spec in self.subjects if spec.golden.kind in ("model", "outputs")]
        return list(dict.fromkeys(files))


def _spec_identity(spec: CaseSpec) -> tuple[object, ...]:
    case = spec.case
    return case.name, spec.content(), case.tolerance, spec.tolerance, spec.golden.kind, str(spec.golden.cell)


def _expectation_identity(expectation: Expectation) -> tuple[object, ...]:
    cells = expectation.cells
    return expectation.cases, str(cells.named), cells.versions, cells.cuda_versions, expectation.status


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


class Part(Record):
    """The share of a plan that one nox session or one shard runs."""

    label: str
    cells: tuple[Cell, ...]
