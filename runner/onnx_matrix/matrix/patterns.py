"""Patterns of cells and of case names, for `exclude`, `expect` and waivers."""

import fnmatch
from collections.abc import Sequence

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import OPEN_PREFIXES, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.catalogue import Catalogue, NoSuchVersion, plain_version
from onnx_matrix.record import Record


class Pattern(Record):
    """Matches every cell whose resolved values, defaults included, agree with the parts that it names."""

    named: Cell | None = None
    """With its version as typed. None matches every cell."""
    versions: tuple[str, ...] | None = None
    """The releases that its version means. None where it names no version."""
    cuda_versions: tuple[str, ...] = ()
    """A runtime's GPU package has a list of its own: there `1.20` is 1.20.2, and on the CPU 1.20.1."""

    def matches(self, cell: Cell) -> bool:
        named = self.named
        if named is None:
            return True
        if named.runtime != cell.runtime:
            return False
        if named.os not in (None, cell.real_os):
            return False
        if named.arch not in (None, cell.real_arch):
            return False
        if named.cuda and not cell.cuda:
            return False
        if named.webgpu and not cell.webgpu:
            return False
        return self._has_version_of(cell, named.version) and _has_options(cell, named.options)

    def _has_version_of(self, cell: Cell, typed: str) -> bool:
        if self.versions is None:
            return True
        listed = self.cuda_versions if cell.cuda else self.versions
        if cell.version in listed:
            return True
        # A range is an interval, whichever list a release in it comes from.
        first, dots, last = map(plain_version, typed.partition(".."))
        if not dots:
            return cell.version == first
        if cell.build or first == "latest":
            return False
        if not last[:1].isdigit():
            last = ""  # `latest` or a build sets no upper limit
        return versions.is_between(cell.version, first, last)

    @property
    def specificity(self) -> tuple[int, int]:
        """A key that is higher for a pattern that names more parts, and then for one with fewer versions."""
        if self.named is None:
            return 0, 0
        parts = 1 + len(self.named.qualifiers())
        if self.versions is not None:
            parts += 1
        return parts, -len(self.versions or self.cuda_versions)


def _has_options(cell: Cell, named: Sequence[tuple[str, str]]) -> bool:
    """Whether the cell has these options, defaults included. Letter case counts in `env.` and `config.`."""
    if not named:
        return True
    options = runtimes.resolved_options(cell)
    for key, value in named:
        if key.startswith(OPEN_PREFIXES) and options.get(key) != value:
            return False
        if options.get(key, "").lower() != value.lower():
            return False
    return True


def parse(text: str, catalogue: Catalogue, among: Sequence[Cell] = ()) -> Pattern:
    """Read a pattern. Its version is resolved for the cells `among` that its other parts match."""
    named = syntax.parse_parts(text)
    any_version = Pattern(named)
    if not named.version:
        return any_version
    # The device and the system decide which releases there are, so one cell of each pair stands for all.
    samples = {(cell.cuda, cell.real_os): cell for cell in among if any_version.matches(cell)}
    versions_by_cuda: dict[bool, tuple[str, ...]] = {}
    failures = []
    for sample in samples.values() or [syntax.parse(text)]:
        try:
            cells = catalogue.resolve(sample.at(named.version))
        except NoSuchVersion as failure:
            failures.append(failure)
        else:
            found = [*versions_by_cuda.get(sample.cuda, ()), *(cell.version for cell in cells)]
            versions_by_cuda[sample.cuda] = tuple(dict.fromkeys(found))
    if not versions_by_cuda:
        raise failures[0]
    return Pattern(named, versions_by_cuda.get(False, ()), versions_by_cuda.get(True, ()))


def matching_cases(glob: str, names: list[str]) -> tuple[str, ...]:
    """Return the case of exactly that name, or else those that the glob matches in any letter case."""
    if glob in names:
        return (glob,)
    return tuple(name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower()))


def select_cases(glob: str, names: list[str]) -> tuple[str, ...]:
    """Return the `matching_cases`, of which there must be one."""
    matches = matching_cases(glob, names)
    if not matches:
        raise UsageError(f"'{glob}' matches no case.", nearest(glob, names))
    return matches
