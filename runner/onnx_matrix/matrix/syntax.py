"""Cell strings: RUNTIME@VERSION[/ARCH][/cuda][/key=value...]."""

import re
from dataclasses import replace

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.host import ARCHITECTURES

_PLATFORM_WORDS = ("x86_64", "arm64", "cuda")


def parse(text: str) -> Cell:
    """The cell with its version as typed: perhaps a prefix, a range, `latest` or a build's name."""
    cell = parse_parts(text)
    devices = runtimes.RUNTIMES[cell.runtime].devices
    if cell.cuda and "cuda" not in devices:
        raise UsageError(f"'{text}': {cell.runtime} does not run on cuda.", "Leave out /cuda.")
    return replace(cell, version=cell.version or "latest", cuda=cell.cuda or "cpu" not in devices)


def parse_parts(text: str) -> Cell:
    """Only what the text names: the version is empty where it has none."""
    head, *parts = (part.strip() for part in text.strip().split("/"))
    name, at, version = (word.strip() for word in head.partition("@"))
    names = runtimes.runtime_names()
    if name.lower() not in names:
        glued = re.fullmatch(r"([a-z]+)(?:==|[-=: ])?(\d.*)", name.lower())
        remedy = (
            f"Did you mean '{glued[1]}@{glued[2]}'?" if glued and glued[1] in names else nearest(name, names)
        )
        raise UsageError(f"'{name}' is not a runtime.", remedy)
    if at and not version:
        raise UsageError(f"'{text}' has no version after the @.", f"Write one, as in {name}@latest.")
    cell = Cell(names[name.lower()], version)
    for part in filter(None, parts):
        cell = _with_part(cell, part)
    return cell


def _with_part(cell: Cell, part: str) -> Cell:
    key, equals, value = (word.strip() for word in part.partition("="))
    key = key.lower()
    if equals:
        if cell.option(key) is not None:
            raise UsageError(f"{key}= is given twice in one cell.", "Keep one, or list two cells.")
        return cell.with_options(**{key: option_value(cell.runtime, key, value)})
    if key == "cuda":
        return replace(cell, cuda=True)
    if key not in ARCHITECTURES:
        raise UsageError(f"'{part}' is not a platform or a key=value option.", nearest(part, _PLATFORM_WORDS))
    if cell.arch not in (None, ARCHITECTURES[key]):
        raise UsageError("One cell has two architectures.", "List a cell for each.")
    return replace(cell, arch=ARCHITECTURES[key])


def option_value(runtime: str, key: str, value: str) -> str:
    options = runtimes.options_of(runtime)
    if key not in options:
        raise UsageError(f"{runtime} has no option '{key}'.", nearest(key, options))
    option = options[key]
    if option.choices:
        switches = {"true": "on", "yes": "on", "false": "off", "no": "off"} if "on" in option.choices else {}
        chosen = switches.get(value.lower(), value.lower())
        if chosen not in option.choices:
            raise UsageError(f"'{value}' is not a value of {key}.", nearest(value, option.choices))
        return chosen
    if not re.fullmatch(option.pattern, value):
        raise UsageError(f"'{value}' is not a value of {key}.", f"Write it like {key}={option.example}.")
    return value
