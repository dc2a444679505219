"""From --from, --to and a matrix to the pairs of cells that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import Catalogue, Matrix, syntax


@dataclass(frozen=True)
class CellPair:
    """The baseline and one candidate on one platform."""

    before: Cell
    after: Cell
    optional: bool = False
    absent: tuple[tuple[Cell, str], ...] = ()
    """A side that does not exist on this platform, and why."""

    @property
    def cells(self) -> list[Cell]:
        return [cell for cell in (self.before, self.after) if cell not in dict(self.absent)]


@dataclass(frozen=True)
class Upgrade:
    baseline: Cell
    candidate: Cell
    cell_pairs: tuple[CellPair, ...]


def plan_upgrades(matrix: Matrix, from_: str, to: Sequence[str], catalogue: Catalogue) -> list[Upgrade]:
    """A move for each candidate. Each runtime's releases come oldest first, then its builds."""
    if not to:
        raise UsageError("No candidate was named.", "Add one, as in --to ort@latest.")
    old = syntax.parse(from_)
    wanted = [(new, _platforms(matrix, old, new)) for new in map(syntax.parse, to)]
    baseline, *others = _resolved(old, wanted[0][1], catalogue)
    if others:
        raise UsageError(
            f"--from {from_} is {len(others) + 1} cells, and one is needed.",
            f"Name the one that you use, such as {baseline}.",
        )
    upgrades = {
        candidate: Upgrade(baseline, candidate, cell_pairs)
        for new, platforms in wanted
        for candidate in _resolved(new, platforms, catalogue)
        if (cell_pairs := _cell_pairs(baseline, candidate, platforms, catalogue))
    }
    if not upgrades:
        raise UsageError(
            f"--to names only {baseline}, which is the baseline.", "Name another release, build or platform."
        )
    names = [candidate.runtime for candidate in upgrades]
    candidates = sorted(versions.oldest_first(upgrades), key=lambda cell: names.index(cell.runtime))
    return [upgrades[candidate] for candidate in candidates]


def _platforms(matrix: Matrix, old: Cell, new: Cell) -> dict[Cell, bool]:
    """Cells with no version, and whether each is optional. Required ones and those on a CPU come first."""
    cells = (
        [cell for cell in matrix.cells if cell.runtime == old.runtime]
        or [cell for cell in matrix.cells if cell.runtime == new.runtime]
        or [Cell(old.runtime, "")]
    )
    optional = set(matrix.optional)
    required = {cell.at("") for cell in cells if cell not in optional}
    found = {cell.at(""): cell.at("") not in required for cell in cells}
    return dict(sorted(found.items(), key=lambda entry: (entry[1], entry[0].cuda)))


def _placed(named: Cell, platform: Cell) -> Cell:
    """What `named` says wins. A runtime's own options mean nothing, or something else, to another."""
    common = {option.name for option in runtimes.COMMON_OPTIONS}
    common |= {VARIABLE_PREFIX + name for name in platform.variables()}
    kept = {
        key: value for key, value in platform.options if platform.runtime == named.runtime or key in common
    }
    if named.arch and named.arch != platform.real_arch:
        kept = {key: value for key, value in kept.items() if key not in ("cpu", "via")}
    placed = replace(named, arch=named.arch or platform.arch, cuda=named.cuda or platform.cuda)
    return placed.with_options(**(kept | dict(named.options)))


def _resolved(typed: Cell, platforms: dict[Cell, bool], catalogue: Catalogue) -> list[Cell]:
    """Platforms can have lists of their own. One list decides, so that a release is the same on all."""
    refusals = []
    for platform in platforms:
        try:
            found = catalogue.resolve(_placed(typed, platform))
        except UsageError as refusal:
            refusals.append(refusal)
        else:
            return [replace(typed, version=cell.version, build=cell.build) for cell in found]
    raise refusals[0]


def _cell_pairs(
    baseline: Cell, candidate: Cell, platforms: dict[Cell, bool], catalogue: Catalogue
) -> tuple[CellPair, ...]:
    cell_pairs: list[CellPair] = []
    for platform, optional in platforms.items():
        before, after = _placed(baseline, platform), _placed(candidate, platform)
        # Required platforms come first, so a duplicate never makes one optional.
        known = any(
            runtimes.same_cell(before, cell_pair.before) and runtimes.same_cell(after, cell_pair.after)
            for cell_pair in cell_pairs
        )
        if not known and not runtimes.same_cell(before, after):
            absent = tuple((cell, why) for cell in (before, after) if (why := _absence(cell, catalogue)))
            cell_pairs.append(CellPair(before, after, optional, absent))
    return tuple(cell_pairs)


def _absence(cell: Cell, catalogue: Catalogue) -> str:
    if cell.cuda and "cuda" not in runtimes.RUNTIMES[cell.runtime].devices:
        return f"{cell.runtime} does not run on cuda."
    try:
        if catalogue.resolve(cell) == [cell]:
            return ""
    except UsageError:
        pass
    return f"{runtimes.listed_packages(cell)[-1]} has no release {cell.version}."
