"""From the bytes of a CSV file to a table."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases.files.tables import headers, slots
from onnx_matrix.cases.files.tables.headers import Row
from onnx_matrix.cases.files.tables.slots import Slot
from onnx_matrix.cases.files.tables.table import Column, Table, listing, refuse_too_many
from onnx_matrix.errors import InputError

MAX_BYTES = 128 << 20
# The comma is last, since a file with any of the others may have decimal commas.
_SEPARATORS = "\t;|,"
# ASCII's unit separator, which leaves the lines of a table of one column whole.
_NO_SEPARATOR = "\x1f"
_SEPARATOR_LINE = re.compile(r'"?sep=(?P<separator>[^\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# What pandas calls the row labels, once it has saved them and read them back.
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?")


def read(path: Path, wanted: Sequence[Slot]) -> Table:
    """Read a file of separated values. What the model takes helps to find the separator and the header."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES >> 20} MiB for CSV.",
            "Give fewer rows, or save the arrays as .npz.",
        )
    text, is_unicode = storage.read_data_text(path)
    if stated := _SEPARATOR_LINE.match(text):
        separator = stated["separator"]
        text = text[stated.end() :]
    else:
        separator = _find_separator(text, wanted)
    refuse_too_many(path, text.count(separator) + text.count("\n"))
    all_rows = _all_rows(path, text, separator)
    rows = [row for row in all_rows if row.filled]
    titles, header, body = headers.split(path, rows, wanted)
    columns = _columns(path, header, body)
    table = Table(path, columns, [row.line for row in body], separator=separator, is_unicode=is_unicode)
    if body:
        _note_other_lines(table, titles, header, [row.line for row in all_rows if not row.filled])
    return table


def _rows(text: str, separator: str, strict: bool) -> Iterator[Row]:
    # A quote opens a field only at its very start. Other spaces are kept, so that their removal can be told.
    has_spaced_quotes = f'{separator} "' in text
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=has_spaced_quotes, strict=strict
    )
    line = 1
    for fields in reader:
        yield Row(line, fields)
        line = reader.line_num + 1


def _all_rows(path: Path, text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    try:
        for row in _rows(text, separator, strict=True):
            rows.append(row)
    except csv.Error as error:
        place = f"after line {rows[-1].line:,}" if rows else "in its first row"
        raise InputError(
            f"{path} is not valid CSV {place}: {error}.",
            "Close each quote, and double those inside a field.",
        ) from None
    return rows


def _find_separator(text: str, wanted: Sequence[Slot]) -> str:
    """Return the separator that shows the most of the inputs' names, and else gives the most even rows."""
    start = text[: csv.field_size_limit()]
    first_rows = {}
    for separator in _SEPARATORS:
        filled = (row for row in _rows(start, separator, strict=False) if row.filled)
        first_rows[separator] = list(itertools.islice(filled, headers.MAX_SEARCHED))
    scores = {separator: _score(rows, wanted) for separator, rows in first_rows.items()}
    best = max(scores, key=scores.__getitem__)
    names, even_rows = scores[best]
    if names:
        return best
    # A spreadsheet quotes only its own separator, so the others can stand bare in a single column.
    starts_with_one_field = all(len(row.fields) == 1 for row in first_rows[best][:1])
    if not even_rows or (slots.least_width(wanted) == 1 and starts_with_one_field):
        return _NO_SEPARATOR
    return best


def _score(rows: list[Row], wanted: Sequence[Slot]) -> tuple[int, int]:
    """Count the inputs that one row names, and the rows with the commonest number of fields."""
    split_rows = [row for row in rows if len(row.fields) > 1]
    if not split_rows:
        return 0, 0
    names = max(headers.count_names(row, wanted) for row in split_rows)
    lengths = Counter(len(row.fields) for row in split_rows)
    return names, max(lengths.values())


def _columns(path: Path, header: Row | None, body: list[Row]) -> list[Column]:
    """Return the columns, except for those with neither a name nor a value."""
    if not body:
        return []
    first = header or body[0]
    for row in body:
        _require_same_length(path, row, first)
    columns: list[Column] = []
    for number in range(min(len(row.fields) for row in (first, *body))):
        name = header.fields[number].strip() if header else ""
        entries = [row.fields[number] for row in body]
        if name or any(map(str.strip, entries)):
            is_unnamed_first = header is not None and not name and not columns
            is_index = is_unnamed_first or bool(_INDEX_NAME.fullmatch(name))
            columns.append(Column(name, number + 1, entries, is_index))
    return columns


def _require_same_length(path: Path, row: Row, first: Row) -> None:
    """Refuse a row whose values may have slipped into other columns. Empty fields at the end do no harm."""
    if len(row.fields) == len(first.fields):
        return
    if row.extent > first.extent or len(row.fields) < first.extent:
        raise InputError(
            f"In {path}, the fields number {len(row.fields):,} in line {row.line:,} "
            f"and {len(first.fields):,} in line {first.line:,}.",
            "Quote each value that holds the separator, and remove lines that are not rows of the table.",
        )


def _note_other_lines(table: Table, titles: list[Row], header: Row | None, empty_lines: list[int]) -> None:
    if header is None:
        table.remarks.append(f"No header was recognised, so line {table.numbers[0]} is the first row.")
    if titles:
        lines = listing([f"line {row.line}" for row in titles])
        table.warnings.append(f"what stands above the table is not used: {lines}.")
    if between := [line for line in empty_lines if table.numbers[0] < line < table.numbers[-1]]:
        table.remarks.append(f"Empty lines were passed over: {listing(between)}.")
    positions = {column.position for column in table.columns}
    if empty_columns := [number for number in range(1, max(positions)) if number not in positions]:
        table.remarks.append(f"Empty columns were passed over: {listing(empty_columns)}.")
