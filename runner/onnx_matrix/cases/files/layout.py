"""ONNX's test layout: model.onnx, test_data_set_N/input_K.pb and output_K.pb, and data.json."""

import json
import math
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from onnx_matrix import storage
from onnx_matrix.cases.case import Case, DataSet, Model, Rollout
from onnx_matrix.cases.discovery import DATA_SET, is_data_set
from onnx_matrix.cases.files import file_kinds, pb_files
from onnx_matrix.cases.files.input_checks import Fitter, expectation, required_ports
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values

# ONNX's own test runner writes these beside the limits.
_OTHER_KEYS = ("generator", "model_name", "url", "rollout", "feed")


def _numbered_files(folder: Path, pattern: str) -> dict[int, Path]:
    """The files whose names match, sorted by the number that the pattern captures."""
    files: dict[int, Path] = {}
    for entry in sorted(folder.iterdir()):
        match = re.fullmatch(pattern, entry.name, re.IGNORECASE | re.ASCII)
        if not match:
            continue
        number = int(match[1])
        if number in files:
            raise InputError(f"{entry} has the number of {files[number].name}.", "Rename one of them.")
        files[number] = entry
    return dict(sorted(files.items()))


def data_set_folders(folder: Path) -> list[Path]:
    """A case folder's data sets in the order of their numbers; those with another ending follow."""
    return sorted(filter(is_data_set, folder.iterdir()), key=_data_set_order)


def _data_set_order(data_set: Path) -> tuple[float, str]:
    ending = data_set.name[len(DATA_SET) :]
    number = int(ending) if ending.isdecimal() else math.inf
    return number, data_set.name


def side_files(folder: Path, side: str) -> dict[int, Path]:
    """A data set's inputs or outputs by number: its `.pb` files, or else its `.npy` files."""
    return _numbered_files(folder, rf"{side}_(\d+)\.pb") or _numbered_files(folder, rf"{side}_(\d+)\.npy")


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
    expected = None
    if side_files(folder, "output"):
        expected = read_side(folder, "output", model.outputs, blobs, notes)
    return DataSet(file_kinds.legible(folder.name), inputs, expected)


def read_side(
    folder: Path, side: str, ports: Sequence[Port], blobs: Blobs, notes: list[str] | None = None
) -> Values:
    """Read a data set's inputs or outputs. A file that names its port is believed over its number."""
    files = side_files(folder, side)
    required = required_ports(ports)
    has_gaps = list(files) != list(range(len(files)))
    if has_gaps or not len(required) <= len(files) <= len(ports):
        raise _wrong_files_error(folder, side, files.values(), required)
    if len(files) == len(ports):
        ports_by_number = list(ports)
    else:
        ports_by_number = required + [port for port in ports if port.has_default]
    names = [port.name for port in ports]
    values: Values = {}
    for file, numbered_port in zip(files.values(), ports_by_number, strict=False):
        fitter = Fitter(str(file), side, ports, blobs, [] if notes is None else notes)
        name, content = _read_file(file, numbered_port.kind, blobs)
        port = fitter.port(name) if name else numbered_port
        value = fitter.fit(content, port)
        if port.name in values:
            is_listed_twice = names.count(port.name) > 1
            if not is_listed_twice or values[port.name] != value:
                raise InputError(f"{folder} has two files for '{port.name}'.", expectation(ports, side))
        values[port.name] = value
    if missing := [port.name for port in required if port.name not in values]:
        raise InputError(f"{folder} has no file for '{missing[0]}'.", expectation(ports, side))
    return {name: values[name] for name in names if name in values}


def _wrong_files_error(folder: Path, side: str, files: Iterable[Path], required: list[Port]) -> InputError:
    present = ", ".join(file.name for file in files) or f"no {side} files"
    wanted = [
        f"{side}_{number}.pb for {port.name}: {port.describe()}" for number, port in enumerate(required)
    ]
    return InputError(
        f"{folder} has {present}, which does not fit the model.", f"It needs {', '.join(wanted) or 'none'}."
    )


def _read_file(file: Path, kind: str, blobs: Blobs) -> tuple[str, object]:
    """The name in the file, if it has one, and its value."""
    if file.suffix.lower() == ".pb":
        return pb_files.read(file, kind, blobs)
    from onnx_matrix.cases.files import formats

    return "", formats.read(file, blobs, allow_pickle=False)


def read_tolerance(folder: Path, notes: list[str] | None = None) -> tuple[float, float] | None:
    """atol and rtol from the folder's data.json. Its other keys are named in `notes`."""
    path = _data_json_in(folder)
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
        notes.append(f"Warning: these keys of data.json are not read: {', '.join(unknown)}.")
    if len(limits) < len(given) or not all(0 <= limit < math.inf for limit in limits.values()):
        raise InputError(f"{path} repeats a tolerance, or has one that is negative or not finite.", remedy)
    if not limits:
        return None
    return limits.get("atol", 0.0), limits.get("rtol", 0.0)


def read_generator(folder: Path) -> str:
    """Return the generator that data.json names for the expected outputs. Call `read_tolerance` first."""
    path = _data_json_in(folder)
    if path is None:
        return ""
    return str(json.loads(storage.read_text(path)).get("generator", ""))


def read_rollout(folder: Path) -> Rollout | None:
    """Return the rollout that data.json asks for, if any. Call `read_tolerance` first."""
    path = _data_json_in(folder)
    if path is None:
        return None
    settings = json.loads(storage.read_text(path))
    if "rollout" not in settings and "feed" not in settings:
        return None
    try:
        return msgspec.convert(
            {"steps": settings.get("rollout", 0), "feed": settings.get("feed", {})}, Rollout
        )
    except msgspec.ValidationError as error:
        remedy = 'Write it like {"rollout": 32, "feed": {"next_state": "state"}}.'
        raise InputError(f"{path} is not valid: {error}.", remedy) from None


def _data_json_in(folder: Path) -> Path | None:
    return next((entry for entry in sorted(folder.iterdir()) if entry.name.lower() == "data.json"), None)


def write_case(case: Case, folder: Path, blobs: Blobs) -> None:
    source = Path(case.model.path)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, folder / "model.onnx")
    for name in case.model.external:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.parent / name, folder / name)
    write_data_sets(case, folder, blobs)
    settings: dict[str, object] = {}
    if case.tolerance:
        settings["atol"], settings["rtol"] = case.tolerance
    if case.generator:
        settings["generator"] = case.generator
    if case.rollout:
        settings["rollout"] = case.rollout.steps
        settings["feed"] = case.rollout.feed
    if settings:
        storage.write_atomically(folder / "data.json", json.dumps(settings).encode())


def write_data_sets(case: Case, folder: Path, blobs: Blobs) -> None:
    for number, data_set in enumerate(case.data_sets):
        place = folder / f"{DATA_SET}{number}"
        place.mkdir(parents=True, exist_ok=True)
        _write_side(place, "input", case.model.inputs, data_set.inputs, blobs)
        _write_side(place, "output", case.model.outputs, data_set.expected or {}, blobs)


def _write_side(folder: Path, side: str, ports: Sequence[Port], values: Values, blobs: Blobs) -> None:
    stored = {name for name, value in values.items() if value.kind not in ("carried", "kept")}
    present = [port for port in ports if port.name in stored]
    for number, port in enumerate(present):
        pb_files.write(folder / f"{side}_{number}.pb", port.name, values[port.name], port.kind, blobs)
