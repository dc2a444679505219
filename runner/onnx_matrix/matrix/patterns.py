"""Patterns of cells and of case names, for `exclude` and `expect`."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.catalogue import Catalogue, NoSuchVersion, plain_version


@dataclass(frozen=True)
class Pattern:
    """Matches every cell whose resolved values, defaults included, agree with the parts that it names."""

    named: Cell | None = None
    """With its version as typed. None matches every cell."""
    versions: tuple[str, ...] | None = None
    cuda_versions: tuple[str, ...] = ()
    """A runtime's GPU package has a list of its own: there `1.20` is 1.20.2, and on the CPU 1.20.1."""

    def matches(self, cell: Cell) -> bool:
        named = self.named
        if named is None:
            return True
        if named.runtime != cell.runtime or named.arch not in (None, cell.real_arch):
            return False
        if (named.cuda and not cell.cuda) or not self._has_version_of(cell, named.version):
            return False
        options = runtimes.resolved_options(cell) if named.options else {}
        for key, value in named.options:
            if key.startswith(VARIABLE_PREFIX) and options.get(key) != value:
                return False
            if options.get(key, "").lower() != value.lower():
                return False
        return True

    def _has_version_of(self, cell: Cell, typed: str) -> bool:
        if self.versions is None or cell.version in (self.cuda_versions if cell.cuda else self.versions):
            return True
        # A range is an interval, whichever list a release in it comes from.
        first, dots, last = map(plain_version, typed.partition(".."))
        if not dots:
            return cell.version == first
        if cell.build or first == "latest":
            return False
        return versions.is_between(cell.version, first, last if last[:1].isdigit() else "")

    @property
    def specificity(self) -> tuple[int, int]:
        """More parts named, then fewer versions."""
        if self.named is None:
            return 0, 0
        width = len(self.versions or self.cuda_versions)
        return 1 + len(self.named.qualifiers()) + (self.versions is not None), -width


def parse(text: str, catalogue: Catalogue, among: Sequence[Cell] = ()) -> Pattern:
    """The version is looked up on the lists of the cells `among` that the other parts match."""
    named = syntax.parse_parts(text)
    if not named.version:
        return Pattern(named)
    samples = {cell.cuda: cell for cell in among if Pattern(named).matches(cell)}
    found, failures = {}, []
    for sample in samples.values() or [syntax.parse(text)]:
        try:
            found[sample.cuda] = tuple(cell.version for cell in catalogue.resolve(sample.at(named.version)))
        except NoSuchVersion as failure:
            failures.append(failure)
    if not found:
        raise failures[0]
    return Pattern(named, found.get(False, ()), found.get(True, ()))


def select_cases(glob: str, names: list[str]) -> tuple[str, ...]:
    if glob in names:
        return (glob,)
    found = tuple(name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower()))
    if not found:
        raise UsageError(f"'{glob}' matches no case.", nearest(glob, names))
    return found
