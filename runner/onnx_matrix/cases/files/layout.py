"""ONNX's test layout: model.onnx, test_data_set_N/input_K.pb and output_K.pb, and data.json."""

import json
import math
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases.case import Case, DataSet, Model
from onnx_matrix.cases.discovery import DATA_SET, is_data_set
from onnx_matrix.cases.files import file_kinds, pb_files
from onnx_matrix.cases.files.input_checks import Fitter, expectation
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values

# ONNX's own test runner writes these beside the limits.
_OTHER_KEYS = ("model_name", "url")


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    found: dict[int, Path] = {}
    for entry in sorted(folder.iterdir()):
        match = re.fullmatch(pattern, entry.name, re.IGNORECASE | re.ASCII)
        if match and found.setdefault(int(match[1]), entry) != entry:
            raise InputError(f"{entry} has the number of {found[int(match[1])].name}.", "Rename one of them.")
    return dict(sorted(found.items()))


def data_set_folders(folder: Path) -> list[Path]:
    """In the order of their numbers; those with another ending follow."""
    found = list(filter(is_data_set, folder.iterdir()))
    ends = {entry: entry.name[len(DATA_SET) :] for entry in found}
    return sorted(found, key=lambda e: (int(ends[e]) if ends[e].isdecimal() else math.inf, e.name))


def side_files(folder: Path, side: str) -> dict[int, Path]:
    """A data set's inputs or outputs by number: its `.pb` files, or else its `.npy` files."""
    return _numbered(folder, rf"{side}_(\d+)\.pb") or _numbered(folder, rf"{side}_(\d+)\.npy")


def read_data_sets(
    folder: Path, model: Model, blobs: Blobs, notes: list[str] | None = None
) -> tuple[DataSet, ...]:
    data_sets = tuple(read_data_set(path, model, blobs, notes) for path in data_set_folders(folder))
    lacking = [data_set.name for data_set in data_sets if data_set.expected is None]
    if 0 < len(lacking) < len(data_sets):
        raise InputError(
            f"{folder / lacking[0]} has no output files, and other data sets of the case have.",
            "Give expected outputs for every data set, or for none.",
        )
    return data_sets


def read_data_set(folder: Path, model: Model, blobs: Blobs, notes: list[str] | None = None) -> DataSet:
    inputs = read_side(folder, "input", model.inputs, blobs, notes)
    expected = (
        read_side(folder, "output", model.outputs, blobs, notes) if side_files(folder, "output") else None
    )
    return DataSet(file_kinds.legible(folder.name), inputs, expected)


def read_side(
    folder: Path, side: str, ports: Sequence[Port], blobs: Blobs, notes: list[str] | None = None
) -> Values:
    """A file that names its port is believed over its number."""
    files = side_files(folder, side)
    needed = [port for port in ports if not port.has_default]
    if list(files) != list(range(len(files))) or not len(needed) <= len(files) <= len(ports):
        wanted = ", ".join(f"{side}_{n}.pb for {p.name}: {p.describe()}" for n, p in enumerate(needed))
        have = ", ".join(file.name for file in files.values()) or f"no {side} files"
        raise InputError(
            f"{folder} has {have}, which does not fit the model.", f"It needs {wanted or 'none'}."
        )
    numbered = ports if len(files) == len(ports) else [*needed, *(p for p in ports if p.has_default)]
    values: Values = {}
    for file, by_number in zip(files.values(), numbered, strict=False):
        fitter = Fitter(str(file), side, ports, blobs, [] if notes is None else notes)
        name, value = _read_file(file, by_number.kind, blobs)
        port = fitter.port(name) if name else by_number
        fitted = fitter.fit(value, port)
        is_listed_twice = [p.name for p in ports].count(port.name) > 1
        if port.name in values and not (is_listed_twice and values[port.name] == fitted):
            raise InputError(f"{folder} has two files for '{port.name}'.", expectation(ports, side))
        values[port.name] = fitted
    if missing := [port.name for port in needed if port.name not in values]:
        raise InputError(f"{folder} has no file for '{missing[0]}'.", expectation(ports, side))
    return {port.name: values[port.name] for port in ports if port.name in values}


def _read_file(file: Path, kind: str, blobs: Blobs) -> tuple[str, object]:
    """The name in the file, if it has one, and its value."""
    if file.suffix.lower() == ".pb":
        return pb_files.read(file, kind, blobs)
    from onnx_matrix.cases.files import formats

    return "", formats.read(file, blobs, allow_pickle=False)


def read_tolerance(folder: Path, notes: list[str] | None = None) -> tuple[float, float] | None:
    """atol and rtol from the folder's data.json. Its other keys are named in `notes`."""
    path = next((entry for entry in sorted(folder.iterdir()) if entry.name.lower() == "data.json"), None)
    if path is None:
        return None
    remedy = 'Write it like {"atol": 1e-5, "rtol": 1e-3}.'
    try:
        pairs = json.loads(storage.read_text(path), object_pairs_hook=tuple)
        if not isinstance(pairs, tuple):
            raise ValueError("it holds no mapping")
        # Through text, so that a quoted number counts and `true` does not.
        named = [(key.strip().lower(), str(value)) for key, value in pairs]
        given = [(key, float(text)) for key, text in named if key in ("atol", "rtol")]
    except (ValueError, OSError, RecursionError) as error:
        raise InputError(f"{path} is not valid: {error}.", remedy) from None
    limits = dict(given)
    unknown = [key for key, _ in named if key not in (*limits, *_OTHER_KEYS)]
    if unknown and notes is not None:
        notes.append(f"Warning: only atol and rtol are read from data.json, not {', '.join(unknown)}.")
    if len(limits) < len(given) or not all(0 <= limit < math.inf for limit in limits.values()):
        raise InputError(f"{path} repeats a tolerance, or has one that is negative or not finite.", remedy)
    return (limits.get("atol", 0.0), limits.get("rtol", 0.0)) if limits else None


def write_case(case: Case, folder: Path, blobs: Blobs) -> None:
    source = Path(case.model.path)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, folder / "model.onnx")
    for name in case.model.external:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.parent / name, folder / name)
    for number, data_set in enumerate(case.data_sets):
        sides = (
            ("input", case.model.inputs, data_set.inputs),
            ("output", case.model.outputs, data_set.expected),
        )
        for side, ports, values in sides:
            place = folder / f"test_data_set_{number}"
            place.mkdir(exist_ok=True)
            for index, port in enumerate(port for port in ports if values and port.name in values):
                assert values
                pb_files.write(place / f"{side}_{index}.pb", port.name, values[port.name], port.kind, blobs)
    if case.tolerance:
        limits = dict(zip(("atol", "rtol"), case.tolerance, strict=True))
        storage.write_atomically(folder / "data.json", json.dumps(limits).encode())
