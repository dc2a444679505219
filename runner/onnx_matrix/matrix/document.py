"""A YAML file as plain data in which every scalar is the text that was typed, and each knows its line."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from onnx_matrix import storage
from onnx_matrix.errors import InputError, MatrixFileError, UsageError
from onnx_matrix.record import Record

MAX_BYTES = 2 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 32
_NULLS = ("", "~", "null", "Null", "NULL")
# Text that is copied from a web page has no-break spaces, which YAML does not take for spaces.
_PASTED_SPACES = re.compile(r"(?:^|(?<=[-:,]))[ \xa0]+", re.MULTILINE)

# The keys and list indexes that lead to a value.
Place = Sequence[str | int]


class _Node(Record):
    """A scalar, a list or a mapping, and the line where it starts."""

    value: "str | list[_Node] | dict[str, _Node] | None"
    line: int
    size: int = 1
    """Values in it, with aliases expanded."""
    depth: int = 0
    """Levels of lists and mappings in it."""
    column: int | None = None
    """Where each entry starts, in a list or a mapping that is not written in brackets."""
    is_blank: bool = False
    """Nothing at all is written, not even `null`."""


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.parent
        self._anchors: dict[str, _Node] = {}
        roots = [root for root in self._read_roots() if root.value is not None]
        if not roots:
            raise MatrixFileError(f"{path} is empty.", "`onnx-matrix init model.onnx` writes a starter.")
        if len(roots) > 1:
            message = "A second YAML document starts here."
            raise self._error_at(roots[1].line, message, "Keep one matrix in a file.")
        self._root = roots[0]

    def data(self) -> Any:
        """Return the content as lists, dicts, strings and None."""
        return _plain(self._root)

    def error(self, place: Place, message: str, remedy: str) -> MatrixFileError:
        """Return an error that names the line of `place`."""
        return self._error_at(self.line_of(place), message, remedy)

    def line_of(self, place: Place) -> int:
        """Return the line of `place`, or of as much of it as the file has."""
        return self._node_at(place).line

    def indent_in(self, place: Place) -> int | None:
        """Return the indentation of a new entry under the key `place`, or None if no line can add one."""
        node = self._node_at(place)
        if not node.is_blank:
            return node.column
        outer = self._node_at(place[:-1]).column
        return None if outer is None else outer + 2

    def _node_at(self, place: Place) -> _Node:
        node = self._root
        for step in place:
            if isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
            elif isinstance(node.value, dict) and isinstance(step, str):
                by_field = {field_name(key): child for key, child in node.value.items()}
                node = node.value.get(step) or by_field.get(field_name(step), node)
        return node

    @contextlib.contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Report a usage error that the block raises as a mistake on the line of `place`."""
        try:
            yield
        except UsageError as error:
            raise self.error(place, error.message, error.remedy) from None

    def portable(self, path: str) -> str:
        """Turn a path's backslashes into slashes, unless it exists as it is typed.

        A matrix that was written on Windows is also run in CI on Linux.
        """
        if "\\" in path and not os.path.exists(self.folder / path):
            return path.replace("\\", "/")
        return path

    def _error_at(self, line: int, message: str, remedy: str) -> MatrixFileError:
        return MatrixFileError(f"{self.path}:{line}: {message}", remedy)

    def _read_roots(self) -> list[_Node]:
        """Return the top node of each YAML document in the file."""
        path = self.path
        try:
            if path.stat().st_size > MAX_BYTES:
                message = f"{path} is over the limit of {MAX_BYTES >> 20} MiB."
                raise MatrixFileError(message, "Use globs and ranges.")
            return self._parse(storage.read_text(path))
        except OSError as error:
            raise MatrixFileError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            remedy = "Indent with spaces, and quote text that starts with * or holds ': '."
            raise self._error_at(line, f"This is not valid YAML: {error.problem}.", remedy) from None
        except (yaml.YAMLError, InputError):
            remedy = "Name a YAML matrix, a model or a case. If it is a matrix, save it as UTF-8."
            raise MatrixFileError(f"{path} is not a text file.", remedy) from None

    def _parse(self, text: str) -> list[_Node]:
        text = _PASTED_SPACES.sub(lambda match: match[0].replace("\xa0", " "), text)
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        roots = []
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                roots.append(self._node(next(events), events, depth=0))
        return roots

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> _Node:
        """Read the value that starts with `event`, taking the rest of it from `events`."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"*{event.anchor} refers to no earlier anchor."
                raise self._error_at(line, message, "Quote it if it is a glob.")
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in _NULLS
            node = _Node(None if is_null else event.value, line, is_blank=is_null and not event.value)
        else:
            node = self._collection(event, events, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, events: Iterator[Any], depth: int) -> _Node:
        """Read a list or a mapping, and refuse one that is too large or too deep."""
        line = start.start_mark.line + 1
        children: list[_Node] = []
        while depth < MAX_DEPTH:
            event = next(events)
            if isinstance(event, yaml.CollectionEndEvent):
                break
            children.append(self._node(event, events, depth + 1))
        size = 1 + sum(child.size for child in children)
        levels = 1 + max((child.depth for child in children), default=0)
        if size > MAX_VALUES or depth + levels > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            message = f"With aliases expanded, this passes the limit of {limits}."
            raise self._error_at(line, message, "Simplify it.")
        # With an anchor, the collection starts at that, and not at its first entry.
        column = None if start.flow_style or start.anchor else start.start_mark.column
        if isinstance(start, yaml.SequenceStartEvent):
            return _Node(children, line, size, levels, column)
        return _Node(self._mapping(children), line, size, levels, column)

    def _mapping(self, children: list[_Node]) -> dict[str, _Node]:
        """Pair keys with values. A mapping's own keys win over those that `<<` merges into it."""
        own: dict[str, _Node] = {}
        merged: dict[str, _Node] = {}
        for key, child in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error_at(key.line, "A key must be plain text.", "Quote it.")
            if key.value == "<<":
                sources = child.value if isinstance(child.value, list) else [child]
                for source in sources:
                    if not isinstance(source.value, dict):
                        raise self._error_at(key.line, "<< can merge only mappings.", "Point it at one.")
                    merged = source.value | merged
            elif key.value in own:
                remedy = f"Merge it with line {own[key.value].line}."
                raise self._error_at(key.line, f"'{key.value}' is given twice.", remedy)
            else:
                own[key.value] = replace(child, line=key.line)
        return merged | own


def field_name(key: str) -> str:
    """Return a key in its one spelling. It may be typed in any letter case, and with - for _."""
    return key.lower().replace("-", "_")


def _plain(node: _Node) -> Any:
    if isinstance(node.value, list):
        return [_plain(child) for child in node.value]
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return node.value
