"""Rows of CSV or Parquet as the inputs of a model that takes columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.arrays import Array
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.cases.files.tables import assignment, csv_files, entries, parquet_files, slots
from onnx_matrix.cases.files.tables.slots import Slot
from onnx_matrix.cases.files.tables.table import Column, Table, listing
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values


def read(path: Path, ports: Sequence[Port], blobs: Blobs, notes: list[str]) -> list[Values]:
    """Return the samples that hold every row of the file, and add notes on how it was read."""
    wanted = slots.of_ports(ports, path)
    table = _read_table(path, wanted)
    if not table.numbers:
        raise InputError(f"{path} has no rows of values.", "Save it again.")
    if len(table.columns) == 1:
        wanted = slots.for_one_column(wanted)
    columns = assignment.assign(table, wanted)
    batches = _batches(table, wanted)
    matrices = entries.to_matrices(table, columns)
    samples = []
    for rows in batches:
        sample = {}
        for slot, matrix in matrices.items():
            sample[slot.port.name] = arrays.store(slot.shaped(matrix[rows]), blobs)
        samples.append(sample)
    notes.append(" ".join([_summary(table, columns, len(samples)), *table.remarks]))
    notes += [f"Warning: in {path}, {warning}" for warning in table.warnings]
    return samples


def _read_table(path: Path, wanted: Sequence[Slot]) -> Table:
    try:
        with path.open("rb") as file:
            head = file.read(len(file_kinds.LFS_POINTER))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the file.") from None
    file_kinds.refuse_lfs_pointer(path, head, InputError)
    if not head:
        raise InputError(f"{path} is empty.", "Save it again.")
    if path.suffix.lower() in file_kinds.PARQUET_SUFFIXES:
        return parquet_files.read(path)
    if file_kinds.archive_format(head):
        raise InputError(f"{path} is a workbook or an archive, and not text.", "Save the table as CSV.")
    return csv_files.read(path, wanted)


def _batches(table: Table, wanted: Sequence[Slot]) -> list[Array]:
    """Return the indices of each sample's rows. A last batch that is short is filled from the first rows."""
    count = len(table.numbers)
    size = slots.batch_size(wanted) or count
    if count > size * file_kinds.MAX_SAMPLES:
        raise InputError(
            f"{table.path} has {count:,} rows and the model takes {size:,} at a time, "
            f"which passes the limit of {file_kinds.MAX_SAMPLES:,} samples.",
            "Give fewer rows, or export the model with a dynamic batch.",
        )
    if count % size:
        table.remarks.append(f"The model takes {size:,} rows at a time, so some are used again to fill up.")
    return [np.arange(start, start + size) % count for start in range(0, count, size)]


def _summary(table: Table, columns: dict[Slot, list[Column]], samples: int) -> str:
    """Return sentences on how many rows were read, and on the order of the columns that share an input."""
    count = len(table.numbers)
    text = f"{table.path}: 1 row" if count == 1 else f"{table.path}: {count:,} rows"
    sentences = [f"{text}." if samples == 1 else f"{text}, as {samples:,} samples."]
    for slot, own in columns.items():
        if own[0].name and [column.name for column in own] != [slot.port.name]:
            sentences.append(f"'{slot.port.name}' takes {listing(own)}.")
    return " ".join(sentences)
