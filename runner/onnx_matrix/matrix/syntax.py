"""Cell strings: RUNTIME@VERSION[/OS][/ARCH][/DEVICE][/key=value...]."""

import re
from dataclasses import replace
from urllib.parse import unquote

from onnx_matrix import runtimes
from onnx_matrix.cell import CONFIG_PREFIX, OPEN_PREFIXES, VARIABLE_PREFIX, Cell
from onnx_matrix.errors import UsageError, nearest
from onnx_matrix.host import ARCHITECTURES, SYSTEMS

_PLATFORM_WORDS = (*SYSTEMS, "x86_64", "arm64", "cuda", "webgpu")
_SYSTEM_ALIASES = {"mac": "macos", "osx": "macos", "darwin": "macos", "win": "windows"}
_CONFIG_WORDS = ("config", "session.", "optimization.", "mlas.", "ep.")
_SWITCH_WORDS = {"true": "on", "yes": "on", "false": "off", "no": "off"}
# An adapter sets these itself, so a cell that named one would not get what it says.
_RESERVED_VARIABLES = {
    "NVIDIA_TF32_OVERRIDE": "Use tf32=on or tf32=off.",
    "TVM_NUM_THREADS": "Use threads=.",
    "TVM_BIND_THREADS": "Leave it out.",
    "ORT_DISABLE_TELEMETRY": "Leave it out: telemetry is always off.",
}


def parse(text: str) -> Cell:
    """Return the cell with its version as typed: perhaps a prefix, a range, `latest` or a build's name."""
    cell = parse_parts(text)
    devices = runtimes.RUNTIMES[cell.runtime].devices
    if cell.cuda and "cuda" not in devices:
        raise UsageError(f"'{text}': {cell.runtime} does not run on cuda.", "Leave out /cuda.")
    if cell.webgpu and "webgpu" not in devices:
        raise UsageError(f"'{text}': {cell.runtime} does not run on webgpu.", "Use the runtime ort-web.")
    return replace(cell, version=cell.version or "latest", cuda=cell.cuda or "cpu" not in devices)


def parse_parts(text: str) -> Cell:
    """Return a cell of only what the text names. Its version is empty where the text has none."""
    head, *parts = text.split("/")
    name, at, version = split_at(head, "@")
    runtime = _runtime_named(name)
    if at and not version:
        raise UsageError(f"'{text}' has no version after the @.", f"Write one, as in {name}@latest.")
    cell = Cell(runtime, version)
    for part in map(str.strip, parts):
        if "=" in part:
            cell = _with_option(cell, part)
        elif part:
            cell = _with_platform(cell, part)
    return cell


def split_at(text: str, separator: str) -> tuple[str, str, str]:
    """Split as `str.partition` does, and strip the spaces around each side."""
    before, middle, after = text.partition(separator)
    return before.strip(), middle, after.strip()


def _runtime_named(name: str) -> str:
    """Return the short name of the runtime that the user means."""
    names = runtimes.runtime_names()
    if name.lower() in names:
        return names[name.lower()]
    with_version = re.fullmatch(r"([a-z]+(?:-web)?)(?:==|[-=: ])?(\d.*)", name.lower())
    if with_version and with_version[1] in names:
        remedy = f"Did you mean '{with_version[1]}@{with_version[2]}'?"
    else:
        remedy = nearest(name, names)
    raise UsageError(f"'{name}' is not a runtime.", remedy)


def _with_option(cell: Cell, part: str) -> Cell:
    """Add a key=value part to the cell, with the key and the value each in its one spelling."""
    key, _, value = split_at(part, "=")
    if key.lower().startswith(VARIABLE_PREFIX):
        name = key[len(VARIABLE_PREFIX) :]
        key = VARIABLE_PREFIX + name
        _check_variable(name)
        value = _open_value(name, value)
    elif key.lower().startswith(CONFIG_PREFIX):
        name = key[len(CONFIG_PREFIX) :]
        key = CONFIG_PREFIX + name
        _check_config_key(cell.runtime, name)
        value = _open_value(name, value)
    else:
        key = key.lower()
        value = _option_value(cell.runtime, key, value)
    if cell.option(key) is not None:
        raise UsageError(f"{key}= is given twice in one cell.", "Keep one, or list two cells.")
    return cell.with_options(**{key: value})


def _with_platform(cell: Cell, part: str) -> Cell:
    """Add a system, an architecture or a device to the cell."""
    word = part.lower()
    if word == "cuda":
        return replace(cell, cuda=True)
    if word == "webgpu":
        return replace(cell, webgpu=True)
    system = _SYSTEM_ALIASES.get(word, word)
    if system in SYSTEMS:
        if cell.os not in (None, system):
            raise UsageError("One cell has two systems.", "List a cell for each.")
        return replace(cell, os=system)
    if word.startswith(OPEN_PREFIXES):
        named = "variable" if word.startswith(VARIABLE_PREFIX) else "entry"
        raise UsageError(f"'{part}' gives the {named} no value.", f"Write it like {part}=1.")
    if word not in ARCHITECTURES:
        remedy = nearest(part, _PLATFORM_WORDS)
        if cell.variables():
            remedy += " In a variable's value, write a slash as %2F."
        elif cell.config_entries():
            remedy += " In an entry's value, write a slash as %2F."
        raise UsageError(f"'{part}' is not a platform or a key=value option.", remedy)
    if cell.arch not in (None, ARCHITECTURES[word]):
        raise UsageError("One cell has two architectures.", "List a cell for each.")
    return replace(cell, arch=ARCHITECTURES[word])


def _check_variable(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise UsageError(f"'{name}' is not a variable's name.", "Write it like env.OMP_NUM_THREADS=2.")
    if name in _RESERVED_VARIABLES:
        raise UsageError(f"onnx-matrix sets {name} itself.", _RESERVED_VARIABLES[name])


def _check_config_key(runtime: str, key: str) -> None:
    if not runtimes.RUNTIMES[runtime].takes_config:
        raise UsageError(f"{runtime} has no session config entries.", f"Leave out {CONFIG_PREFIX}{key}.")
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.:-]*", key):
        remedy = "Write it like config.session.disable_prepacking=1."
        raise UsageError(f"'{key}' is not the key of a config entry.", remedy)


def escaped(value: str) -> str:
    """Return the value of a variable or a config entry as a cell string has it."""
    return value.replace("%", "%25").replace("/", "%2F")


def _open_value(name: str, value: str) -> str:
    """Check the value of a variable or a config entry, and return it in its one spelling."""
    if re.search(r"%(?!2[Ff]|25)", value) or not value.isprintable():
        remedy = "Use printable characters, and write a slash as %2F and a percent sign as %25."
        raise UsageError(f"{value!r} cannot be the value of {name}.", remedy)
    return escaped(unquote(value))


def _option_value(runtime: str, key: str, value: str) -> str:
    options = runtimes.options_of(runtime)
    if key not in options:
        remedy = nearest(key, options)
        if runtimes.RUNTIMES[runtime].takes_config and key.startswith(_CONFIG_WORDS):
            remedy = f"Write a config entry like {CONFIG_PREFIX}session.disable_prepacking=1."
        raise UsageError(f"{runtime} has no option '{key}'.", remedy)
    option = options[key]
    if option.choices:
        chosen = value.lower()
        if "on" in option.choices:
            chosen = _SWITCH_WORDS.get(chosen, chosen)
        if chosen not in option.choices:
            raise UsageError(f"'{value}' is not a value of {key}.", nearest(value, option.choices))
        return chosen
    if not re.fullmatch(option.pattern, value):
        raise UsageError(f"'{value}' is not a value of {key}.", f"Write it like {key}={option.example}.")
    return value
