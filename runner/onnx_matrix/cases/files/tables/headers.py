"""Which of a CSV file's first rows are titles, and which is the header.

A row that could be either data or a header counts as data, since a row too many can hide no fault.
"""

import statistics
from collections.abc import Sequence
from pathlib import Path

from onnx_matrix.cases.files.tables import numerals, slots
from onnx_matrix.cases.files.tables.slots import Slot
from onnx_matrix.cases.files.tables.table import key
from onnx_matrix.errors import InputError
from onnx_matrix.record import Record

MAX_SEARCHED = 50


class Row(Record):
    line: int
    """Where it starts in the file, from 1."""
    fields: list[str]

    @property
    def filled(self) -> list[str]:
        return list(filter(str.strip, self.fields))

    @property
    def extent(self) -> int:
        """The number of fields up to the last that is not empty."""
        return max((number for number, text in enumerate(self.fields, 1) if text.strip()), default=0)


def split(path: Path, rows: list[Row], wanted: Sequence[Slot]) -> tuple[list[Row], Row | None, list[Row]]:
    """Return the rows above the table, its header if it has one, and its rows of values."""
    first_rows = rows[:MAX_SEARCHED]
    if not rows:
        return [], None, []
    position = _header_by_names(first_rows, wanted)
    if position is None:
        position = _header_by_kind(first_rows, wanted)
    if position is None:
        start = _count_titles(first_rows, wanted)
        return rows[:start], None, rows[start:]
    header = rows[position]
    for row in rows[:position]:
        if not _is_title(row, header):
            raise InputError(
                f"In {path}, line {header.line} looks like a header, and line {row.line} like values.",
                "Keep one header, above all the rows.",
            )
    return rows[:position], header, rows[position + 1 :]


def count_names(row: Row, wanted: Sequence[Slot]) -> int:
    """Count the inputs of one column that the row names."""
    names = {key(slot.port.name) for slot in wanted if slot.width == 1}
    return len(names.intersection(map(key, row.filled)))


def _header_by_names(rows: list[Row], wanted: Sequence[Slot]) -> int | None:
    """Find the first row that names the most inputs."""
    counts = [count_names(row, wanted) for row in rows]
    if not any(counts):
        return None
    position = counts.index(max(counts))
    is_one_column = all(len(row.filled) == 1 for row in rows)
    if position and is_one_column and wanted[0].port.dtype == "string":
        return None  # the name may be one of the texts
    return position


def _header_by_kind(rows: list[Row], wanted: Sequence[Slot]) -> int | None:
    """Find the first row that spans the table with words, where numbers are to follow."""
    takes_numbers = any(slot.port.dtype != "string" for slot in wanted)
    if not takes_numbers and not _have_numbers(rows[1:]):
        return None
    extent = statistics.median_low(row.extent for row in rows)
    least_filled = min(extent - 1, slots.least_width(wanted))
    for position, row in enumerate(rows):
        spans_table = row.extent >= extent and len(row.filled) >= least_filled
        if spans_table and (_has_only_words(row) or _is_default_header(row)):
            return position
        if not takes_numbers and spans_table:
            break  # further down, a row of words is a row of texts
    return None


def _have_numbers(rows: list[Row]) -> bool:
    """Whether most of the rows hold a number."""
    count = sum(any(map(numerals.is_number, row.filled)) for row in rows)
    return count > len(rows) / 2


def _has_only_words(row: Row) -> bool:
    """Whether it has no number, and is not mostly missing values. A column can be called `Na`."""
    has_numbers = any(map(numerals.is_number, row.filled))
    missing = sum(map(numerals.is_missing, row.filled))
    return not has_numbers and missing < len(row.filled) / 2


def _is_default_header(row: Row) -> bool:
    """Whether it is `,0,1,2`, as pandas writes above row labels and columns that have no names."""
    return len(row.fields) > 2 and row.fields == ["", *map(str, range(len(row.fields) - 1))]


def _is_title(row: Row, header: Row) -> bool:
    """Whether a row above the header is a title or a remark, and no row of the table."""
    if numerals.is_number(row.filled[0]):
        return False
    return len(row.filled) < len(header.filled) or _has_only_words(row)


def _count_titles(rows: list[Row], wanted: Sequence[Slot]) -> int:
    """Count the lone texts above a table of numbers that has no header."""
    if any(slot.port.dtype == "string" for slot in wanted):
        return 0
    for position, row in enumerate(rows):
        if len(row.filled) > 1 or not _has_only_words(row):
            return position
    return 0
