"""Cell strings: RUNTIME@VERSION[/ARCH][/cuda][/key=value...]."""

import re
from dataclasses import replace
from urllib.parse import unquote

from onnx_matrix import runtimes
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.host import ARCHITECTURES

_PLATFORM_WORDS = ("x86_64", "arm64", "cuda")
# An adapter sets these itself, so a cell that named one would not get what it says.
_RESERVED_VARIABLES = {
    "NVIDIA_TF32_OVERRIDE": "Use tf32=on or tf32=off.",
    "TVM_NUM_THREADS": "Use threads=.",
    "TVM_BIND_THREADS": "Leave it out.",
    "ORT_DISABLE_TELEMETRY": "Leave it out: telemetry is always off.",
}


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
    if equals:
        key, value = _option(cell.runtime, key, value)
        if cell.option(key) is not None:
            raise UsageError(f"{key}= is given twice in one cell.", "Keep one, or list two cells.")
        return cell.with_options(**{key: value})
    key = key.lower()
    if key == "cuda":
        return replace(cell, cuda=True)
    if key.startswith(VARIABLE_PREFIX):
        raise UsageError(f"'{part}' gives the variable no value.", f"Write it like {part}=1.")
    if key not in ARCHITECTURES and cell.variables():
        remedy = f"{nearest(part, _PLATFORM_WORDS)} In a variable's value, write a slash as %2F."
        raise UsageError(f"'{part}' is not a platform or a key=value option.", remedy)
    if key not in ARCHITECTURES:
        raise UsageError(f"'{part}' is not a platform or a key=value option.", nearest(part, _PLATFORM_WORDS))
    if cell.arch not in (None, ARCHITECTURES[key]):
        raise UsageError("One cell has two architectures.", "List a cell for each.")
    return replace(cell, arch=ARCHITECTURES[key])


def _option(runtime: str, key: str, value: str) -> tuple[str, str]:
    """An option's key and value, each in its one spelling."""
    if key.lower().startswith(VARIABLE_PREFIX):
        name = key[len(VARIABLE_PREFIX) :]
        return VARIABLE_PREFIX + name, _variable_value(name, value)
    return key.lower(), option_value(runtime, key.lower(), value)


def _variable_value(name: str, value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise UsageError(f"'{name}' is not a variable's name.", "Write it like env.OMP_NUM_THREADS=2.")
    if name in _RESERVED_VARIABLES:
        raise UsageError(f"onnx-matrix sets {name} itself.", _RESERVED_VARIABLES[name])
    if re.search(r"%(?!2[Ff]|25)", value) or not value.isprintable():
        remedy = "Use printable characters, and write a slash as %2F and a percent sign as %25."
        raise UsageError(f"{value!r} cannot be the value of {name}.", remedy)
    return unquote(value).replace("%", "%25").replace("/", "%2F")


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
