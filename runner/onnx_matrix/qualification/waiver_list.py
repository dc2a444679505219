"""The waivers of one qualification: which are in force for a case on a cell, and which went unused."""

from collections.abc import Collection, Sequence
from datetime import date

from onnx_matrix.cell import Cell
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import Catalogue, patterns, syntax
from onnx_matrix.matrix.catalogue import NoSuchVersion
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.matrix.waivers import Policy, Waiver
from onnx_matrix.qualification.candidates import UnusedWaiver
from onnx_matrix.tolerance import matching_outputs

# What a waiver with no `status` accepts.
_USUAL_STATUSES = frozenset({"mismatch", "error", "unsupported"})


class WaiverList:
    def __init__(
        self, policy: Policy, cases: Sequence[str], cells: Sequence[Cell], catalogue: Catalogue, today: date
    ) -> None:
        """`cases` and `cells` are the names and the candidates' cells of this qualification."""
        # One for a measure is not unused merely because this run measures none.
        self._waivers = [waiver for waiver in policy.waivers if policy.speed or not waiver.measure]
        self._today = today
        self._measures_speed = bool(policy.speed)
        self._cases = {waiver: _cases_of(waiver, cases, policy.listed_cases) for waiver in self._waivers}
        self._cells = {waiver: _cells_of(waiver, cells, catalogue) for waiver in self._waivers}
        self._used: set[Waiver] = set()
        # Each waiver that met a way of failing that it does not accept, with those statuses.
        self._too_narrow: dict[Waiver, set[str]] = {}

    def in_force(self, case: str, cell: Cell) -> list[Waiver]:
        """Return the waivers in force for what this case gives on this cell, as opposed to how fast."""
        return [waiver for waiver in self._naming(case, cell) if not waiver.measure]

    def for_speed(self, case: str, cell: Cell, measure: str, failure: str | None = None) -> list[Waiver]:
        """Return the waivers that accept any change in this measure, or this way of failing to give it.

        Each names the measure: whoever accepted other outputs has said nothing of speed.
        """
        found = []
        for waiver in self._naming(case, cell):
            if measure not in waiver.measure:
                continue
            if failure is None or self.accepts(waiver, cell, [failure]):
                found.append(waiver)
        return found

    def _naming(self, case: str, cell: Cell) -> list[Waiver]:
        """Return the waivers that name this case and this cell and have not expired."""
        found = []
        for waiver in self._waivers:
            if case in self._cases[waiver] and cell in self._cells[waiver] and not self._has_expired(waiver):
                found.append(waiver)
        return found

    def accepts(self, waiver: Waiver, cell: Cell, failures: Collection[str]) -> bool:
        """Whether a waiver that is in force on this cell allows the candidate to fail in all these ways."""
        accepted = set(waiver.status or _USUAL_STATUSES)
        # A waiver for a release's fault must not hide that a platform never ran.
        if not waiver.status and any(map(_names_a_platform, self._cells[waiver][cell])):
            accepted.add("unavailable")
        refused = set(failures) - accepted
        if refused:
            self._too_narrow.setdefault(waiver, set()).update(refused)
        return not refused

    def mark_used(self, waiver: Waiver) -> None:
        self._used.add(waiver)

    def unused(self) -> tuple[UnusedWaiver, ...]:
        """Return each waiver that has waived nothing, with the cause."""
        return tuple(self._why_unused(waiver) for waiver in self._waivers if waiver not in self._used)

    def _why_unused(self, waiver: Waiver) -> UnusedWaiver:
        if self._has_expired(waiver):
            return UnusedWaiver(waiver, True, f"It expired after {waiver.until}, and waives nothing.")
        if not self._cases[waiver]:
            return UnusedWaiver(waiver, False, "It matches no case of this run.")
        if not self._cells[waiver]:
            return UnusedWaiver(waiver, False, "It matches no candidate's cell.")
        if waiver in self._too_narrow:
            status = " or ".join(sorted(self._too_narrow[waiver]))
            return UnusedWaiver(
                waiver, False, f"It matches no change: it does not accept the status {status}."
            )
        if self._measures_speed and not waiver.measure:
            return UnusedWaiver(waiver, False, "It matches no change of outputs. For speed, add `measure`.")
        return UnusedWaiver(waiver, False, "It matches no change that needs a waiver.")

    def _has_expired(self, waiver: Waiver) -> bool:
        return waiver.until is not None and date.fromisoformat(waiver.until) < self._today


def outputs_of(waiver: Waiver, names: Sequence[str]) -> list[str]:
    """Return the outputs that a waiver names, each by its exact name or else by a pattern."""
    matched = set()
    for text in waiver.output:
        matched.update(matching_outputs(text, names))
    return [name for name in names if name in matched]


def _names_a_platform(pattern: Pattern) -> bool:
    return pattern.named is not None and bool(pattern.named.qualifiers())


def _cases_of(waiver: Waiver, cases: Sequence[str], listed: Sequence[str]) -> set[str]:
    if not waiver.case:
        return set(cases)
    matched: set[str] = set()
    for glob in waiver.case:
        matched.update(patterns.matching_cases(glob, [*cases, *listed]))
    return matched.intersection(cases)


def _cells_of(waiver: Waiver, cells: Sequence[Cell], catalogue: Catalogue) -> dict[Cell, list[Pattern]]:
    """Return the cells that a waiver names, each with those of its patterns that match."""
    if not waiver.cells:
        return {cell: [] for cell in cells}
    matched: dict[Cell, list[Pattern]] = {}
    for text in waiver.cells:
        if pattern := _pattern(text, cells, catalogue):
            for cell in filter(pattern.matches, cells):
                matched.setdefault(cell, []).append(pattern)
    return matched


def _pattern(text: str, cells: Sequence[Cell], catalogue: Catalogue) -> Pattern | None:
    """Return the pattern with its versions resolved, or None if it can match none of these cells."""
    named = syntax.parse_parts(text)
    if not any(map(Pattern(named).matches, cells)):
        return None  # without listing the releases of another runtime
    try:
        return patterns.parse(text, catalogue, cells)
    except NoSuchVersion:  # a range may end at a release that is still to come
        return Pattern(named, versions=())
    except UsageError:  # such as a build that only another run names
        return None
