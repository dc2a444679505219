"""Printing an answer."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx_matrix.reports.text import Screen


def print_json(answer: dict[str, Any]) -> None:
    from onnx_matrix.reports import as_json

    with _even_if_unread():
        sys.stdout.flush()
        sys.stdout.buffer.write(as_json.encode(answer))


def show(json_wanted: bool, answer: Callable[[], dict[str, Any]], text: Callable[["Screen"], str]) -> None:
    from onnx_matrix.reports.text import this_screen

    if json_wanted:
        print_json(answer())
    else:
        page = text(this_screen())
        with _even_if_unread():
            print(page)


@contextlib.contextmanager
def _even_if_unread() -> Iterator[None]:
    """`| head` closes the pipe, which must not change the exit code."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
