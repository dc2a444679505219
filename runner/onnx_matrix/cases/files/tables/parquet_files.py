"""From a Parquet file to a table."""

from decimal import Decimal
from pathlib import Path
from typing import Any

from onnx_matrix.cases.files.tables.table import Column, Table, refuse_too_many
from onnx_matrix.errors import InputError


def read(path: Path) -> Table:
    """Read every column. One that holds lists of one length becomes NAME[0], NAME[1] and so on."""
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as source:
            file = pyarrow.parquet.ParquetFile(source)
            refuse_too_many(path, _count_values(file.metadata))
            stored = file.read()
        index_names = (stored.schema.pandas_metadata or {}).get("index_columns", [])
        columns = []
        for position, name in enumerate(stored.column_names, 1):
            entries = list(map(_plain, stored.column(position - 1).to_pylist()))
            columns += _unfolded(Column(name, position, entries, is_index=name in index_names))
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        cause = str(error).strip().rstrip(".")[:200]
        raise InputError(f"{path} is truncated or not valid Parquet: {cause}.", "Save it again.") from None
    return Table(path, columns, range(1, stored.num_rows + 1), unit="row")


def _count_values(metadata: Any) -> int:
    count = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        count += sum(group.column(position).num_values for position in range(group.num_columns))
    return count


def _plain(entry: Any) -> Any:
    """Return a decimal as a number of Python's, bytes as text, and anything else as it is."""
    if isinstance(entry, Decimal):
        return int(entry) if entry == int(entry) else float(entry)
    if isinstance(entry, bytes):
        return entry.decode("utf-8", "surrogateescape")
    return entry


def _unfolded(column: Column) -> list[Column]:
    if not all(isinstance(entry, list) for entry in column.entries):
        return [column]
    if len(set(map(len, column.entries))) != 1:
        return [column]
    parts = []
    for number, entries in enumerate(zip(*column.entries, strict=True)):
        parts += _unfolded(Column(f"{column.name}[{number}]", column.position, entries))
    return parts
