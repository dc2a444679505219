"""Printing an answer, or a remark beside it."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx_matrix.reports.text import Screen


def print_json(answer: dict[str, Any]) -> None:
    """Print one line of JSON, with escapes also for the control characters that JSON would allow."""
    from onnx_matrix.printable import UNPRINTABLE
    from onnx_matrix.reports.formats import as_json

    escaped = UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], as_json.encode(answer).decode())
    sys.stdout.flush()
    sys.stdout.buffer.write(escaped.encode())
    sys.stdout.flush()


def show(json_wanted: bool, answer: Callable[[], dict[str, Any]], text: Callable[["Screen"], str]) -> None:
    from onnx_matrix.reports.text import this_screen

    if json_wanted:
        print_json(answer())
    else:
        screen = this_screen()
        print(screen.safe(text(screen)), flush=True)


def log(line: str) -> None:
    """Print one line on standard error."""
    from onnx_matrix.reports.text import clean

    sys.stderr.write(f"{clean(line)}\n")
    sys.stderr.flush()
