"""Patterns of cells and of case names, for `exclude` and `expect`."""

import fnmatch
from dataclasses import dataclass, replace

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.versions import Catalogue


@dataclass(frozen=True)
class Pattern:
    """Matches every cell whose resolved values, defaults included, agree with the parts that it names."""

    named: Cell | None = None
    """None matches every cell."""
    versions: tuple[str, ...] | None = None

    def matches(self, cell: Cell) -> bool:
        named = self.named
        if named is None:
            return True
        if named.runtime != cell.runtime or (self.versions is not None and cell.version not in self.versions):
            return False
        options = runtimes.resolved_options(cell)
        return (
            named.arch in (None, cell.real_arch)
            and (cell.cuda or not named.cuda)
            and all(options.get(key, "").lower() == value.lower() for key, value in named.options)
        )

    @property
    def specificity(self) -> tuple[int, int]:
        """More parts named, then fewer versions."""
        if self.named is None:
            return 0, 0
        return 1 + len(self.named.qualifiers()) + (self.versions is not None), -len(self.versions or ())


def parse(text: str, catalogue: Catalogue) -> Pattern:
    named = syntax.parse_parts(text)
    if not named.version:
        return Pattern(named)
    typed = replace(syntax.parse(text), options=named.options)
    return Pattern(named, tuple(cell.version for cell in catalogue.resolve(typed)))


def select_cases(glob: str, names: list[str]) -> tuple[str, ...]:
    found = (
        [glob]
        if glob in names
        else [name for name in names if fnmatch.fnmatchcase(name.lower(), glob.lower())]
    )
    if not found:
        raise UsageError(f"'{glob}' matches no case.", nearest(glob, names))
    return tuple(found)
