"""Text for a terminal: safe to print, wrapped, and perhaps coloured."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from onnx_matrix.cell import Cell
from onnx_matrix.matrix.catalogue import numbers
from onnx_matrix.printable import COLOUR, UNPRINTABLE, spelt_out

_CONTROL = re.compile(rf"{COLOUR.pattern}|\n|{UNPRINTABLE.pattern}")
_PREAMBLE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : (FAIL : |RUNTIME_EXCEPTION : )?|Load model from the model failed:"
    r"|\d{4}-\d\d-\d\d [\d:.]+ \[\w:onnxruntime:[^\]]*\]"
    r"|ONNX Runtime only \*guarantees\* [\w ]+\.|The operator schemas and or other functionality [\w ]+\."
)
_FAILED_NODE = re.compile(
    r"Non-zero status code returned while running (\S+) node\. Name:'(.*?)' Status Message:"
)
_SOURCE = re.compile(r"(?:\b[A-Z]:)?[/\\][\w./\\+-]{1,300}\.(?:cc|cpp|cu|cuh|h|hpp):\d+\b:? ?")
# A return type of a few words, then a name up to its parenthesis.
_FUNCTION = re.compile(r"(?:[\w:*&]+(?:<[^()]*>[\w:*&]*)? ){0,4}[\w:~]+(?:<[^()]*>[\w:~]*)?\(")
_QUALIFIERS = re.compile(r"^( const\b| noexcept\b)*( \[with .*?\](?= |$))?")
_COLOURS = {"red": "31", "green": "32", "yellow": "33", "dim": "2", "bold": "1", "alarm": "1;31"}
_PAINT = re.compile(rf"(\x1b\[(?:0|{'|'.join(_COLOURS.values())})m)")


@dataclass(frozen=True)
class Screen:
    width: int = 80
    colour: bool = False

    def paint(self, text: str, colour: str) -> str:
        return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if self.colour else text

    def safe(self, page: str) -> str:
        """Spell out every control character in a finished page, but for the colours of `paint`."""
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
    wanted = sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
    return Screen(max(60, shutil.get_terminal_size().columns), wanted and not os.environ.get("NO_COLOR"))


def clean(text: str) -> str:
    """Names and logs come from models, and must not steer the terminal."""
    return _CONTROL.sub(" ", text)


def plain_message(text: str) -> str:
    """A runtime's message without the C++ paths, signatures and log prefixes that bury its cause."""
    text = _PREAMBLE.sub("", clean(text))
    text = _FAILED_NODE.sub(lambda m: f"{m[1]} node{f' {m[2]!r}' if m[2] else ''}: ", text)
    while source := _SOURCE.search(text):
        text = f"{text[: source.start()]} {_after_signature(text[source.end() :])}"
    return " ".join(text.split())


def _after_signature(text: str) -> str:
    name = _FUNCTION.match(text)
    if not name or "::" not in name[0]:
        return re.sub(r"^\w+(::[\w~]+)+ ", "", text)  # Microsoft's compiler gives only the name
    depth = 1
    for place in range(name.end(), len(text)):
        depth += {"(": 1, ")": -1}.get(text[place], 0)
        if not depth and text[place] == " ":
            return _QUALIFIERS.sub("", text[place:])
    return text


def shorten(text: str, length: int) -> str:
    """Cut out the middle: a runtime's message starts with its kind and ends with its cause."""
    if len(text) <= length:
        return text
    head = (length - 3) // 3
    return f"{text[:head]}...{text[head + 3 - length :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ordered(cells: Iterable[Cell]) -> list[Cell]:
    """Releases oldest first, then builds as they were given."""

    def key(cell: Cell) -> tuple[bool, list[int]]:
        release = re.match(r"[\d.]*", cell.version)
        return bool(cell.build), [int(number) for number in re.findall(r"\d+", release[0] if release else "")]

    return sorted(cells, key=key)


def fold_cells(chosen: Iterable[Cell], everything: Sequence[Cell]) -> list[str]:
    """Name cells briefly: neighbours among `everything` become a range."""
    wanted = set(chosen)
    series: dict[str, list[Cell]] = {}
    for cell in everything:
        series.setdefault(cell.series, []).append(cell)
    names = []
    for cells in series.values():
        runs: list[list[Cell]] = []
        in_order = ordered(cells)
        for before, cell in zip([None, *in_order], in_order, strict=False):
            if cell in wanted and before in wanted and before and not _leaps(before, cell):
                runs[-1].append(cell)
            elif cell in wanted:
                runs.append([cell])
        names += [
            str(run[0].at(f"{run[0].version}..{run[-1].version}") if run[1:] else run[0]) for run in runs
        ]
    return names


def _leaps(older: Cell, newer: Cell) -> bool:
    """Whether a whole minor release lies between them, which a range would seem to speak for."""
    (major, minor), (next_major, next_minor) = ([*numbers(cell.version), 0, 0][:2] for cell in (older, newer))
    return bool(newer.build) or (next_major, next_minor) > (major, minor + 1)


def fold_names(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
