"""A table as it was read, before its columns are given to a model's inputs."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import field

from onnx_matrix.cases.files.input_checks import MAX_LISTED
from onnx_matrix.errors import InputError
from onnx_matrix.record import Record

MAX_VALUES = 10_000_000


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    """Empty where no header names it."""
    position: int
    """In the file, from 1."""
    entries: Sequence[Any]
    """Texts from CSV, and Python's own values from Parquet."""
    is_index: bool = False
    """Whether it holds the row labels of a data frame."""

    def __str__(self) -> str:
        return repr(self.name[:60]) if self.name else f"column {self.position}"


class Table(Record):
    path: Path
    columns: list[Column]
    numbers: Sequence[int]
    """Of each row, as an editor or a viewer shows it."""
    unit: str = "line"
    """What `numbers` count."""
    separator: str = ""
    """Empty for Parquet."""
    is_unicode: bool = True
    remarks: list[str] = field(default_factory=list)
    """Gets a sentence for each thing that is adjusted."""
    warnings: list[str] = field(default_factory=list)
    """Gets the end of a sentence for each thing that is left out or guessed."""

    @property
    def has_header(self) -> bool:
        return any(column.name for column in self.columns)

    def place(self, column: Column, row: int) -> str:
        """Return the start of a sentence about one entry."""
        return f"In {self.path}, {column} in {self.unit} {self.numbers[row]:,}"


def key(name: str) -> str:
    """Return a name without its letter case and punctuation, which converters replace by `_`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def listing(items: Sequence[object], between: str = ", ") -> str:
    shown = between.join(map(str, items[:MAX_LISTED]))
    return f"{shown} and {len(items) - MAX_LISTED:,} more" if len(items) > MAX_LISTED else shown


def refuse_too_many(path: Path, values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"{path} is over the limit of {MAX_VALUES:,} values for a table.",
            "Give fewer rows, or save the arrays as .npz.",
        )
