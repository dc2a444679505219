"""From --from, --to and a matrix to the pairs of cells that are compared."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import Catalogue, Matrix, syntax
from onnx_matrix.record import Record

# Cells with no version, and whether each is optional.
Platforms = dict[Cell, bool]


class CellPair(Record):
    """The baseline and one candidate on one platform."""

    before: Cell
    after: Cell
    optional: bool = False
    absent: tuple[tuple[Cell, str], ...] = ()
    """A side that does not exist on this platform, and why."""

    @property
    def cells(self) -> list[Cell]:
        """The sides that exist."""
        return [cell for cell in (self.before, self.after) if cell not in dict(self.absent)]


class Upgrade(Record):
    """The baseline and one candidate, with the pair of cells for each platform."""

    baseline: Cell
    candidate: Cell
    cell_pairs: tuple[CellPair, ...]


def plan_upgrades(matrix: Matrix, from_: str, to: Sequence[str], catalogue: Catalogue) -> list[Upgrade]:
    """Return an upgrade for each candidate. Each runtime's releases come oldest first, then its builds."""
    if not to:
        raise UsageError("No candidate was named.", "Add one, as in --to ort@latest.")
    old = syntax.parse(from_)
    typed_candidates = [syntax.parse(text) for text in to]
    baseline, *others = _resolve(old, _platforms(matrix, old, typed_candidates[0]), catalogue)
    if others:
        raise UsageError(
            f"--from {from_} is {len(others) + 1} cells, and one is needed.",
            f"Name the one that you use, such as {baseline}.",
        )
    upgrades = {}
    for new in typed_candidates:
        platforms = _platforms(matrix, old, new)
        for candidate in _resolve(new, platforms, catalogue):
            if cell_pairs := _cell_pairs(baseline, candidate, platforms, catalogue):
                upgrades[candidate] = Upgrade(baseline, candidate, cell_pairs)
    if not upgrades:
        remedy = "Name another release, build or platform."
        raise UsageError(f"--to names only {baseline}, which is the baseline.", remedy)
    runtime_order = [candidate.runtime for candidate in upgrades]
    candidates = sorted(versions.oldest_first(upgrades), key=lambda cell: runtime_order.index(cell.runtime))
    return [upgrades[candidate] for candidate in candidates]


def _platforms(matrix: Matrix, old: Cell, new: Cell) -> Platforms:
    """Return the matrix's platforms for the baseline's runtime, or the candidate's, or this machine.

    Required ones come first, and then those on a CPU.
    """
    cells = [cell for cell in matrix.cells if cell.runtime == old.runtime]
    if not cells:
        cells = [cell for cell in matrix.cells if cell.runtime == new.runtime]
    if not cells:
        cells = [Cell(old.runtime, "")]
    optional = set(matrix.optional)
    required = {cell.at("") for cell in cells if cell not in optional}
    platforms = [cell.at("") for cell in cells]
    platforms.sort(key=lambda platform: (platform not in required, platform.cuda or platform.webgpu))
    return {platform: platform not in required for platform in platforms}


def _on_platform(named: Cell, platform: Cell) -> Cell:
    """Return the cell with whatever it leaves open taken from the platform."""
    options = dict(platform.options)
    if platform.runtime != named.runtime:
        # A runtime's own options mean nothing, or something else, to another.
        common = {option.name for option in runtimes.COMMON_OPTIONS}
        common |= {VARIABLE_PREFIX + name for name in platform.variables()}
        options = {key: value for key, value in options.items() if key in common}
    is_other_system = named.fixed_os not in (None, platform.real_os)
    if is_other_system or named.arch not in (None, platform.real_arch):
        options.pop("cpu", None)
        options.pop("via", None)
    options.update(named.options)
    cell = replace(named, arch=named.arch or platform.arch, cuda=named.cuda or platform.cuda)
    cell = replace(cell, webgpu=named.webgpu or platform.webgpu)
    if not is_other_system:
        cell = replace(cell, os=named.os or platform.os)
    return cell.with_options(**options)


def _resolve(typed: Cell, platforms: Platforms, catalogue: Catalogue) -> list[Cell]:
    """Resolve a version as typed on the first platform that has it.

    Platforms can have lists of their own. One list decides, so that a release is the same on all.
    """
    refusals = []
    for platform in platforms:
        try:
            cells = catalogue.resolve(_on_platform(typed, platform))
        except UsageError as refusal:
            refusals.append(refusal)
        else:
            return [replace(typed, version=cell.version, build=cell.build) for cell in cells]
    raise refusals[0]


def _cell_pairs(
    baseline: Cell, candidate: Cell, platforms: Platforms, catalogue: Catalogue
) -> tuple[CellPair, ...]:
    """Return each distinct pair of cells that the platforms give, where the two sides differ."""
    cell_pairs: list[CellPair] = []
    for platform, optional in platforms.items():
        before = _on_platform(baseline, platform)
        after = _on_platform(candidate, platform)
        # Required platforms come first, so a duplicate never makes one optional.
        is_duplicate = any(
            runtimes.same_cell(before, earlier.before) and runtimes.same_cell(after, earlier.after)
            for earlier in cell_pairs
        )
        if is_duplicate or runtimes.same_cell(before, after):
            continue
        absent = []
        for cell in (before, after):
            if why := _why_absent(cell, catalogue):
                absent.append((cell, why))
        cell_pairs.append(CellPair(before, after, optional, tuple(absent)))
    return tuple(cell_pairs)


def _why_absent(cell: Cell, catalogue: Catalogue) -> str:
    """Say why the cell does not exist. Empty where it does."""
    for device, is_asked_for in (("cuda", cell.cuda), ("webgpu", cell.webgpu)):
        if is_asked_for and device not in runtimes.RUNTIMES[cell.runtime].devices:
            return f"{cell.runtime} does not run on {device}."
    with contextlib.suppress(UsageError):
        if catalogue.resolve(cell) == [cell]:
            return ""
    return f"{runtimes.listed_packages(cell)[-1]} has no release {cell.version}."
