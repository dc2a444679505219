"""Which columns of a table go to which input of a model."""

import re
from collections.abc import Sequence

from onnx_matrix.cases.files.input_checks import expectation
from onnx_matrix.cases.files.tables import numerals, slots
from onnx_matrix.cases.files.tables.slots import Slot
from onnx_matrix.cases.files.tables.table import Column, Table, key, listing
from onnx_matrix.errors import InputError, nearest

# What a column is called that names the row or gives its answer.
_NO_FEATURE = re.compile(r"(.+_)?(id|label|target)|class|index|labels|outcome|y_true")


def assign(table: Table, wanted: Sequence[Slot]) -> dict[Slot, list[Column]]:
    """Return each input's columns in order, and warn of those that are left over."""
    assigned = {slot: _named_columns(table, slot, wanted) for slot in wanted}
    lacking = [slot for slot, columns in assigned.items() if not columns]
    if lacking and len(wanted) == 1:
        assigned = {wanted[0]: _feature_columns(table, wanted[0])}
    elif lacking and table.has_header:
        raise _no_column(table, lacking)
    elif lacking:
        assigned = _in_model_order(table, wanted)
    used: set[Column] = set()
    for columns in assigned.values():
        used.update(columns)
    _note_unused(table, [column for column in table.columns if column not in used])
    return assigned


def _named_columns(table: Table, slot: Slot, wanted: Sequence[Slot]) -> list[Column]:
    """Return the column of the input's name, or else those of its name and a number, or else none."""
    name = slot.port.name
    other_names = {other.port.name for other in wanted} - {name}
    candidates = [column for column in table.columns if column.name and column.name not in other_names]
    if slot.width == 1 or (slot.width is None and len(wanted) > 1):
        matches = [column for column in candidates if column.name == name]
        if not matches:
            matches = [column for column in candidates if key(column.name) == key(name)]
        if len(matches) > 1:
            positions = listing([column.position for column in matches], " and ")
            raise InputError(f"In {table.path}, columns {positions} are each '{name}'.", "Keep one of them.")
        if matches:
            return matches
    numbered = _numbered_columns(candidates, name)
    return numbered if slot.takes(len(numbered)) else []


def _numbered_columns(columns: list[Column], name: str) -> list[Column]:
    """Return the columns such as NAME_0, NAME[1] or NAME2, in the order of their numbers."""
    pattern = re.compile(rf"{re.escape(key(name))}_?(\d{{1,9}})")
    numbers = {}
    for column in columns:
        if match := pattern.fullmatch(key(column.name)):
            numbers[column] = int(match[1])
    return sorted(numbers, key=numbers.__getitem__)


def _feature_columns(table: Table, slot: Slot) -> list[Column]:
    """Return the columns for a model's only input: all of them, or all that can be features."""
    columns = [column for column in table.columns if not column.is_index]
    if len(columns) == slot.width:
        return columns
    features = [column for column in columns if not _is_no_feature(column, slot, table)]
    if slot.takes(len(features)):
        return features
    if slot.width == 1:
        remedy = f"Call one of them '{slot.port.name}' in a header, or remove the others."
    elif slot.width and len(columns) < slot.width:
        remedy = "Give a column for each value of a row, separated by commas, semicolons or tabs."
    else:
        remedy = "Remove the columns that the model does not take."
    counted = "1 column" if len(columns) == 1 else f"{len(columns):,} columns"
    if len(columns) < len(table.columns):
        counted += " beside its row labels"
    if table.has_header:
        counted += f" ({listing(columns)})"
    raise InputError(f"{table.path} has {counted}, and '{slot.port.name}' is {slot.port.describe()}.", remedy)


def _is_no_feature(column: Column, slot: Slot, table: Table) -> bool:
    """Whether its name marks it as a label, or it holds only text and the input takes numbers."""
    name = key(column.name)
    is_last_and_y = name == "y" and column is table.columns[-1]
    if is_last_and_y or _NO_FEATURE.fullmatch(name):
        return True
    return slot.port.dtype != "string" and not any(map(numerals.is_number, column.entries))


def _in_model_order(table: Table, wanted: Sequence[Slot]) -> dict[Slot, list[Column]]:
    """Share out the columns of a table that has no header, if there are just enough."""
    # A header that names no input would pass for a row of texts.
    takes_numbers = any(slot.port.dtype != "string" for slot in wanted)
    if len(table.columns) != slots.least_width(wanted) or not takes_numbers:
        raise InputError(
            f"{table.path} has no header that says which column is for which input.",
            f"Put the inputs' names in its first line. {expectation(slot.port for slot in wanted)}",
        )
    table.remarks.append("The columns were taken in the model's order.")
    remaining = iter(table.columns)
    assigned = {}
    for slot in wanted:
        assigned[slot] = [next(remaining) for _ in range(slot.width or 1)]
        if not slot.takes(len(assigned[slot])):
            raise _no_column(table, [slot])
    return assigned


def _no_column(table: Table, lacking: list[Slot]) -> InputError:
    names = listing([f"'{slot.port.name}'" for slot in lacking])
    first = lacking[0].port.name
    remedy = f"Its columns are {listing(table.columns)}."
    hint = nearest(first, [column.name for column in table.columns])
    if lacking[0].width != 1:
        remedy += f" Call those of '{first}' {first}_0, {first}_1 and so on, or give them as {first}=FILE."
    elif hint.startswith("Did"):
        remedy += f" {hint}"
    else:
        remedy += " Name each after its input."
    return InputError(f"{table.path} has no column for {names}.", remedy)


def _note_unused(table: Table, unused: list[Column]) -> None:
    if labels := [column for column in unused if column.is_index]:
        table.remarks.append(f"The row labels in {listing(labels)} are not used.")
    if others := [column for column in unused if not column.is_index]:
        table.warnings.append(f"no input takes {listing(others)}.")
