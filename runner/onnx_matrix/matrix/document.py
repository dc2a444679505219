"""A YAML file as plain data in which every scalar is the text that was typed, and each knows its line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from onnx_matrix import storage
from onnx_matrix.errors import InputError, MatrixFileError

MAX_BYTES = 2 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 32
_NULLS = ("", "~", "null", "Null", "NULL")
# Text that is copied from a web page has no-break spaces, which YAML does not take for spaces.
_PASTED_SPACES = re.compile(r"(?:^|(?<=[-:,]))[ \xa0]+", re.MULTILINE)

Place = Sequence[str | int]


@dataclass(frozen=True)
class _Node:
    value: "str | list[_Node] | dict[str, _Node] | None"
    line: int
    size: int = 1
    """Values in it, with aliases expanded."""
    depth: int = 0


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._anchors: dict[str, _Node] = {}
        try:
            if path.stat().st_size > MAX_BYTES:
                raise MatrixFileError(
                    f"{path} is over the limit of {MAX_BYTES >> 20} MiB.", "Use globs and ranges."
                )
            text = _PASTED_SPACES.sub(lambda found: " " * len(found[0]), storage.read_text(path))
            events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            roots = [
                self._node(next(events), events, 0) for e in events if isinstance(e, yaml.DocumentStartEvent)
            ]
        except OSError as error:
            raise MatrixFileError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            remedy = "Indent with spaces, and quote text that starts with * or holds ': '."
            raise self._at(line, f"This is not valid YAML: {error.problem}.", remedy) from None
        except (yaml.YAMLError, InputError):
            remedy = "Name a YAML matrix, a model or a case. If it is a matrix, save it as UTF-8."
            raise MatrixFileError(f"{path} is not a text file.", remedy) from None
        filled = [root for root in roots if root.value is not None]
        if len(filled) > 1:
            raise self._at(
                filled[1].line, "A second YAML document starts here.", "Keep one matrix in a file."
            )
        if not filled:
            raise MatrixFileError(f"{path} is empty.", "`onnx-matrix init model.onnx` writes a starter.")
        self._root = filled[0]

    def data(self) -> Any:
        return _plain(self._root)

    def error(self, place: Place, message: str, remedy: str) -> MatrixFileError:
        node = self._root
        for step in place:
            if isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
            elif isinstance(node.value, dict) and isinstance(step, str):
                by_lower = {key.lower().replace("-", "_"): child for key, child in node.value.items()}
                node = node.value.get(step) or by_lower.get(step.lower().replace("-", "_"), node)
        return self._at(node.line, message, remedy)

    def _at(self, line: int, message: str, remedy: str) -> MatrixFileError:
        return MatrixFileError(f"{self.path}:{line}: {message}", remedy)

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._at(
                    line, f"*{event.anchor} refers to no earlier anchor.", "Quote it if it is a glob."
                )
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(None if not event.style and event.value in _NULLS else event.value, line)
        else:
            children: list[_Node] = []
            while depth < MAX_DEPTH and not isinstance(child := next(events), yaml.CollectionEndEvent):
                children.append(self._node(child, events, depth + 1))
            size, below = 1 + sum(c.size for c in children), 1 + max((c.depth for c in children), default=0)
            if size > MAX_VALUES or depth + below > MAX_DEPTH:
                limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
                raise self._at(
                    line, f"With aliases expanded, this passes the limit of {limits}.", "Simplify it."
                )
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = _Node(children if is_list else self._mapping(children), line, size, below)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _mapping(self, children: list[_Node]) -> dict[str, _Node]:
        own: dict[str, _Node] = {}
        merged: dict[str, _Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._at(key.line, "A key must be plain text.", "Quote it.")
            if key.value == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(source.value, dict):
                        raise self._at(key.line, "<< can merge only mappings.", "Point it at one.")
                    merged = source.value | merged
            elif key.value in own:
                raise self._at(
                    key.line, f"'{key.value}' is given twice.", f"Merge it with line {own[key.value].line}."
                )
            else:
                own[key.value] = _Node(value.value, key.line, value.size, value.depth)
        return merged | own


def _plain(node: _Node) -> Any:
    if isinstance(node.value, list):
        return [_plain(child) for child in node.value]
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return node.value
