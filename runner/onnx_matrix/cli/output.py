"""Printing an answer."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx_matrix.reports.text import Screen


def print_json(answer: dict[str, Any]) -> None:
    from onnx_matrix.reports import as_json

    sys.stdout.flush()
    sys.stdout.buffer.write(as_json.encode(answer))


def show(json_wanted: bool, answer: Callable[[], dict[str, Any]], text: Callable[["Screen"], str]) -> None:
    from onnx_matrix.reports.text import this_screen

    if json_wanted:
        print_json(answer())
    else:
        print(text(this_screen()))
