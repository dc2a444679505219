"""Small pieces of text: names folded and counted, and made fit for a terminal."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TypeVar

from onnx_matrix.cell import Cell
from onnx_matrix.printable import COLOUR, UNPRINTABLE, spelt_out
from onnx_matrix.record import Record
from onnx_matrix.versions import numbers, oldest_first, span

T = TypeVar("T")

_CONTROL = re.compile(rf"{COLOUR.pattern}|\n|{UNPRINTABLE.pattern}")
_COLOURS = {"red": "31", "green": "32", "yellow": "33", "dim": "2", "bold": "1", "alarm": "1;31"}
_PAINT = re.compile(rf"(\x1b\[(?:0|{'|'.join(_COLOURS.values())})m)")


class Screen(Record):
    width: int = 80
    colour: bool = False

    def paint(self, text: str, colour: str) -> str:
        return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if self.colour else text

    def safe(self, page: str) -> str:
        """Spell out every control character in a finished page, except for the colours of `paint`."""
        if not self.colour:
            return spelt_out(page)
        parts = _PAINT.split(page)
        parts[::2] = map(spelt_out, parts[::2])
        return "".join(parts)

    def wrap(self, text: str, indent: str = "", first: str | None = None) -> str:
        start = indent if first is None else first
        return textwrap.fill(
            clean(text), self.width, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        )


def this_screen() -> Screen:
    width = max(60, shutil.get_terminal_size().columns)
    if os.environ.get("NO_COLOR"):
        return Screen(width)
    return Screen(width, colour=sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR")))


def clean(text: str) -> str:
    """Turn control characters into spaces: names and logs come from models, and must not steer a terminal."""
    return _CONTROL.sub(" ", text)


def shorten(text: str, length: int) -> str:
    """Cut out the middle: a runtime's message starts with its kind and ends with its cause."""
    if len(text) <= length:
        return text
    head = (length - 3) // 3
    return f"{text[:head]}...{text[head + 3 - length :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def distinct(items: Iterable[T]) -> list[T]:
    """Drop repeats, and keep the order."""
    return list(dict.fromkeys(items))


def fold_cells(chosen: Iterable[Cell], everything: Sequence[Cell]) -> list[str]:
    """Name cells briefly: neighbours among `everything` become a range."""
    wanted = set(chosen)
    series: dict[str, list[Cell]] = {}
    for cell in everything:
        series.setdefault(cell.series, []).append(cell)
    names = []
    for cells in series.values():
        for stretch in _stretches(oldest_first(cells), wanted):
            first, last = stretch[0], stretch[-1]
            names.append(str(first.at(span(first.version, last.version, ".."))))
    return names


def _stretches(cells: list[Cell], wanted: set[Cell]) -> list[list[Cell]]:
    """Split the wanted cells of one series wherever a range would take in something else."""
    stretches: list[list[Cell]] = []
    previous = None
    for cell in cells:
        if cell not in wanted:
            previous = None
            continue
        if previous and not _leaps(previous, cell):
            stretches[-1].append(cell)
        else:
            stretches.append([cell])
        previous = cell
    return stretches


def _leaps(older: Cell, newer: Cell) -> bool:
    """Whether a whole minor release lies between them, which a range would seem to speak for."""
    major, minor = _major_and_minor(older)
    return bool(newer.build) or _major_and_minor(newer) > (major, minor + 1)


def _major_and_minor(cell: Cell) -> tuple[int, int]:
    major, minor, *_ = (*numbers(cell.version), 0, 0)
    return major, minor


def fold_names(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
