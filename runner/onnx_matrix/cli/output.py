"""Printing an answer, or a remark beside it."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx_matrix.reports.document import Summary
    from onnx_matrix.reports.text import Screen

Json = dict[str, Any]


def print_json(answer: Json) -> None:
    """Print one line of JSON, with escapes also for the control characters that JSON would allow."""
    from onnx_matrix.printable import UNPRINTABLE
    from onnx_matrix.reports.formats import as_json

    escaped = UNPRINTABLE.sub(lambda match: json.dumps(match[0])[1:-1], as_json.encode(answer).decode())
    sys.stdout.flush()
    sys.stdout.buffer.write(escaped.encode())
    sys.stdout.flush()


def show(json_wanted: bool, as_json: Callable[[], Json], as_text: Callable[["Screen"], str]) -> None:
    """Print an answer as JSON or as text. Only the form that is wanted is made."""
    from onnx_matrix.reports.text import this_screen

    if json_wanted:
        print_json(as_json())
    else:
        screen = this_screen()
        print(screen.safe(as_text(screen)), flush=True)


def show_summary(json_wanted: bool, as_json: Callable[[], Json], summary: Callable[[], "Summary"]) -> None:
    """Print an answer as JSON, or lay out its summary."""

    def as_text(screen: "Screen") -> str:
        from onnx_matrix.reports.formats import terminal

        return terminal.render(summary(), screen)

    show(json_wanted, as_json, as_text)


def log(line: str) -> None:
    """Print one line on standard error."""
    from onnx_matrix.reports.text import clean

    sys.stderr.write(f"{clean(line)}\n")
    sys.stderr.flush()
