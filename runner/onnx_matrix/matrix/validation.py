"""The check of a matrix file against its schema, with pydantic's errors put in the user's words."""

from collections.abc import Mapping
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.matrix import schema
from onnx_matrix.matrix.document import Document
from onnx_matrix.tolerance import SPEED_LIMITS

Section = TypeVar("Section", bound=BaseModel)
_BOUNDED_LISTS = (*schema.MatrixFile.model_fields, "versions", "cells", "case")


def validate(document: Document) -> schema.MatrixFile:
    """Return the file's sections, or raise its first mistake with the line."""
    try:
        return schema.MatrixFile.model_validate(document.data())
    except ValidationError as invalid:
        error = invalid.errors()[0]
    if error["type"] == "mistake":  # one that the schema worded itself
        mistake = error["ctx"]
        raise document.error([*error["loc"], mistake["key"]], mistake["message"], mistake["remedy"])
    raise document.error(error["loc"], *_message_and_remedy(error))


def validate_section(kind: type[Section], entry: Mapping[str, object], source: str) -> Section:
    """Return a section that no file holds, or raise its first mistake."""
    try:
        return kind.model_validate(entry)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    if error["type"] == "mistake":
        raise UsageError(f"{source}: {error['ctx']['message']}", error["ctx"]["remedy"])
    message, remedy = _message_and_remedy(error)
    raise UsageError(f"{source}: {message}", remedy)


def _message_and_remedy(error: ErrorDetails) -> tuple[str, str]:
    keys = [step for step in error["loc"] if isinstance(step, str)]
    key = keys[-1] if keys else "The matrix"
    if error["type"] == "missing":
        return f"'{key}' is missing.", "Add it to this entry."
    if error["type"] == "literal_error":
        typed = str(error["input"])
        if key == "measure":
            return f"'{typed}' is not a measure.", nearest(typed, SPEED_LIMITS)
        return f"'{typed}' is not a status.", nearest(typed, get_args(schema.Status))
    if error["type"] == "too_long" and key in _BOUNDED_LISTS:
        return f"{key} passes the limit of {schema.MAX_ENTRIES:,} entries.", "Use globs and ranges."
    if error["loc"] == ("format",):
        return "This release reads only format 1.", "Upgrade onnx-matrix."
    if error["type"] == "too_short" and not error["input"]:
        return f"{key} is empty, which selects nothing.", "List a value, or remove the key."
    return f"{key} cannot be {str(error['input'])[:60]!r}.", _what_it_should_be(error)


def _what_it_should_be(error: ErrorDetails) -> str:
    """Shorten pydantic's "Input should be a valid number, unable to parse" to "It should be a number"."""
    if error["type"] == "model_type":
        return "It should be keys with values."
    wanted = error["msg"].partition(", unable")[0]
    return wanted.replace("Input should", "It should").replace("valid ", "") + "."
