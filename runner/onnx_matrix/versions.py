"""The one order of versions, which is PEP 440's."""

import functools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.version import Version

    from onnx_matrix.cell import Cell

_LEADING_NUMBERS = re.compile(r"\d{1,9}(\.\d{1,9})*")


@functools.lru_cache(maxsize=4096)
def key(version: str) -> "Version":
    """Return what sorts versions oldest first: 1.9, 1.21.0rc1, 1.21.0, 1.21.0.post1.

    Text that is no version sorts as its leading numbers do.
    """
    from packaging.version import Version  # slow to import, and `--help` orders nothing

    try:
        return Version(version)
    except ValueError:
        return Version(".".join(map(str, numbers(version))) or "0")


def numbers(version: str) -> tuple[int, ...]:
    """Return the leading numbers, such as (1, 21, 0) for 1.21.0rc1, to compare with a known release."""
    match = _LEADING_NUMBERS.match(version)
    return tuple(map(int, match[0].split("."))) if match else ()


def is_between(version: str, first: str, last: str) -> bool:
    """Whether the range `first..last` holds the version. An end may be a prefix, or empty for no limit."""
    if first and key(version) < key(first) and not version.startswith(f"{first}."):
        return False
    return not last or key(version) <= key(last) or version.startswith((f"{last}.", f"{last}+"))


def oldest_first(cells: Iterable["Cell"]) -> list["Cell"]:
    """Sort cells by release. Builds come last, in the order given."""
    given = list(cells)
    releases = [cell for cell in given if not cell.build]
    builds = [cell for cell in given if cell.build]
    return sorted(releases, key=lambda cell: key(cell.version)) + builds


def span(first: str, last: str, joint: str = " to ") -> str:
    """Name a stretch of releases by its ends, or the one release that it holds."""
    return first if first == last else f"{first}{joint}{last}"
