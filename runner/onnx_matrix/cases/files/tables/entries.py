"""The entries of a table's columns as arrays of the inputs' types."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.files import casts
from onnx_matrix.cases.files.tables import numerals
from onnx_matrix.cases.files.tables.numerals import COMMA, POINT, Notation
from onnx_matrix.cases.files.tables.slots import Slot
from onnx_matrix.cases.files.tables.table import Column, Table, listing
from onnx_matrix.errors import InputError
from onnx_matrix.values import is_float

# What another script looks like when it is read as Windows-1252.
_GARBLED = re.compile(r"[^\x00-\x7f]{3}|\ufffd")


def to_matrices(table: Table, assigned: dict[Slot, list[Column]]) -> dict[Slot, Array]:
    """Return a matrix for each input, with a row for each row of the table."""
    of_text: list[Column] = []
    of_numbers: list[Column] = []
    for slot, columns in assigned.items():
        if slot.port.dtype == "string":
            of_text += columns
        else:
            of_numbers += columns
    notation = _find_notation(table, of_numbers)
    matrices = {}
    for slot, columns in assigned.items():
        converted = [_to_array(table, column, slot.port.dtype, notation) for column in columns]
        matrices[slot] = np.stack(converted, axis=1)
    if notation is COMMA:
        table.remarks.append("Its numbers have decimal commas.")
    _note_gaps(table, assigned, matrices)
    _note_empty_texts(table, of_text)
    if table.separator:
        _note_spaces(table, of_text)
    else:
        _note_rounding(table, assigned, matrices)
    if not table.is_unicode:
        _check_code_page(table, of_text)
    return matrices


def _to_array(table: Table, column: Column, dtype: str, notation: Notation) -> Array:
    rows = range(len(column.entries))
    if dtype == "string":
        return np.array([_text(table, column, row) for row in rows], object)
    if all(map(numerals.is_missing, column.entries)):
        raise InputError(f"In {table.path}, {column} has no values.", "Fill it in.")
    try:
        if table.separator and notation is POINT and is_float(dtype) and numerals.are_plain(column.entries):
            return casts.to_array(list(map(float, column.entries)), dtype)  # several times as fast
        return casts.to_array([_number(table, column, row, dtype, notation) for row in rows], dtype)
    except ValueError as error:
        raise InputError(f"In {table.path}, {column} {error}.", f"The model takes {dtype} there.") from None


def _text(table: Table, column: Column, row: int) -> str:
    entry = column.entries[row]
    if isinstance(entry, str):
        return entry.strip(" ") if table.separator else entry
    if isinstance(entry, int):
        return str(entry)
    if numerals.is_missing(entry):
        return ""
    raise InputError(
        f"{table.place(column, row)} is {str(entry)[:60]}, which is not text.", "Save the column as strings."
    )


def _number(table: Table, column: Column, row: int, dtype: str, notation: Notation) -> int | float:
    entry = column.entries[row]
    if isinstance(entry, str):
        text = entry.strip()
        if notation.fits(text):
            return notation.parse(text)
        entry = numerals.WORDS.get(text.lower(), text)
    if numerals.is_missing(entry):
        if is_float(dtype):
            return math.nan
        raise InputError(
            f"{table.place(column, row)} has no value, and {dtype} has no NaN.",
            "Fill it in, or remove the row.",
        )
    if isinstance(entry, int | float):
        return entry
    raise InputError(
        f"{table.place(column, row)} is {str(entry)[:60]!r}, which is not a number.",
        "Write a plain number, and keep only rows of values below the header.",
    )


def _entries(columns: list[Column]) -> Iterator[tuple[Column, int, Any]]:
    """Yield each entry with its column and its row."""
    for column in columns:
        for row, entry in enumerate(column.entries):
            yield column, row, entry


def _find_notation(table: Table, columns: list[Column]) -> Notation:
    """Return the notation that the numbers show. Raises `InputError` if they show both, or leave it open."""
    if table.separator != ";" and not any(map(_has_comma, columns)):
        return POINT
    shown = None
    doubt = None
    for column, row, entry in _entries(columns):
        if not isinstance(entry, str) or not ("," in entry or "." in entry):
            continue
        text = entry.strip()
        if shown and shown.fits(text):
            continue
        fitting = [notation for notation in (POINT, COMMA) if notation.fits(text)]
        if len(fitting) == 1 and shown:
            raise InputError(
                f"{table.place(column, row)} is '{text}', with {fitting[0].name}; others have {shown.name}.",
                "Write all the numbers in one way.",
            )
        if len(fitting) == 1:
            shown = fitting[0]
        # Where points mark thousands, spreadsheets separate the fields by semicolons.
        elif fitting and not doubt and ("," in text or table.separator == ";"):
            doubt = f"{table.place(column, row)} is '{text}', which can mean {_readings(text)}."
            remedy = f"If it has decimals, write it as {text}0. If not, save it with no thousands separators."
    if doubt and not shown:
        raise InputError(doubt, remedy)
    return shown or POINT


def _has_comma(column: Column) -> bool:
    return any("," in entry for entry in column.entries if isinstance(entry, str))


def _readings(text: str) -> str:
    return f"{text.translate(POINT.to_plain)} or {text.translate(COMMA.to_plain)}"


def _note_gaps(table: Table, assigned: dict[Slot, list[Column]], matrices: dict[Slot, Array]) -> None:
    gaps = []
    for slot, matrix in matrices.items():
        for row, number in np.argwhere(matrix != matrix).tolist():
            gaps.append((assigned[slot][number], row))
    if gaps:
        column, row = gaps[0]
        first = f"{column} in {table.unit} {table.numbers[row]:,}"
        places = first if len(gaps) == 1 else f"{first} and {len(gaps) - 1:,} more"
        table.warnings.append(f"missing values were taken as NaN: {places}.")


def _note_empty_texts(table: Table, columns: list[Column]) -> None:
    if with_gaps := [column for column in columns if "" in column.entries or None in column.entries]:
        table.remarks.append(f"Empty cells are empty texts in {listing(with_gaps)}.")


def _note_rounding(table: Table, assigned: dict[Slot, list[Column]], matrices: dict[Slot, Array]) -> None:
    """Mention the types that changed a stored float, as float32 does to most of pandas' float64."""
    changing = set()
    for slot, columns in assigned.items():
        for column, taken in zip(columns, matrices[slot].T.tolist(), strict=True):
            if any(map(_was_rounded, column.entries, taken)):
                changing.add(slot.port.dtype)
    if changing:
        table.remarks.append(f"Numbers were rounded to {listing(sorted(changing))}.")


def _was_rounded(entry: Any, taken: Any) -> bool:
    return isinstance(entry, float) and not math.isnan(entry) and entry != taken


def _note_spaces(table: Table, columns: list[Column]) -> None:
    padded = [column for column, _, entry in _entries(columns) if entry != entry.strip(" ")]
    if padded:
        table.remarks.append(f"Spaces around texts were removed in {listing(list(dict.fromkeys(padded)))}.")


def _check_code_page(table: Table, columns: list[Column]) -> None:
    """Refuse texts that are not in Windows-1252, and show one that was taken to be."""
    doubtful = [(column, row, entry) for column, row, entry in _entries(columns) if not entry.isascii()]
    for column, row, entry in doubtful:
        if _GARBLED.search(entry):
            raise InputError(
                f"{table.place(column, row)} has letters whose encoding cannot be told.",
                "Save the file as CSV UTF-8.",
            )
    if doubtful:
        _, row, entry = doubtful[0]
        table.warnings.append(
            f"the encoding is not UTF-8, and was taken as Windows-1252. If {entry[:60]!r} in line "
            f"{table.numbers[row]:,} is wrong, save the file as CSV UTF-8."
        )
