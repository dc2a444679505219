"""ONNX's test layout: model.onnx, test_data_set_N/input_K.pb and output_K.pb, and data.json."""

import json
import math
import re
import shutil
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import pb_files
from onnx_matrix.cases.case import Case, DataSet, Model, Port
from onnx_matrix.errors import InputError
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Values


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    matches = ((re.fullmatch(pattern, entry.name, re.IGNORECASE), entry) for entry in folder.iterdir())
    return dict(sorted((int(match[1]), entry) for match, entry in matches if match))


def read_data_sets(folder: Path, model: Model, blobs: Blobs) -> tuple[DataSet, ...]:
    data_sets = tuple(
        read_data_set(path, model, blobs) for path in _numbered(folder, r"test_data_set_(\d+)").values()
    )
    lacking = [data_set.name for data_set in data_sets if data_set.expected is None]
    if 0 < len(lacking) < len(data_sets):
        raise InputError(
            f"{folder / lacking[0]} has no output files, and other data sets of the case have.",
            "Give expected outputs for every data set, or for none.",
        )
    return data_sets


def read_data_set(folder: Path, model: Model, blobs: Blobs) -> DataSet:
    inputs, outputs = (_numbered(folder, rf"{side}_(\d+)\.pb") for side in ("input", "output"))
    needed = [port for port in model.inputs if not port.has_default]
    fed = list(model.inputs) if len(inputs) == len(model.inputs) else needed
    expected = _read_side(folder, "output", outputs, list(model.outputs), blobs) if outputs else None
    return DataSet(folder.name, _read_side(folder, "input", inputs, fed, blobs), expected)


def _read_side(folder: Path, side: str, files: dict[int, Path], ports: list[Port], blobs: Blobs) -> Values:
    if list(files) != list(range(len(ports))):
        wanted = (
            ", ".join(f"{side}_{number}.pb for {port.name}" for number, port in enumerate(ports)) or "none"
        )
        have = ", ".join(file.name for file in files.values()) or f"no {side} files"
        raise InputError(f"{folder} has {have}, which does not fit the model.", f"It needs: {wanted}.")
    read = [pb_files.read(file, port.kind, blobs) for file, port in zip(files.values(), ports, strict=True)]
    names = [port.name for port in ports]
    # Files that name every port are believed over their numbers.
    if sorted(name for name, _ in read) == sorted(names):
        return {name: dict(read)[name] for name in names}
    return {name: value for name, (_, value) in zip(names, read, strict=True)}


def read_tolerance(folder: Path) -> tuple[float, float] | None:
    path = folder / "data.json"
    if not path.is_file():
        return None
    remedy = 'Write it like {"atol": 1e-5, "rtol": 1e-3}.'
    try:
        pairs = json.loads(storage.read_text(path), object_pairs_hook=tuple)
        given = [(key.lower(), float(value)) for key, value in pairs if key.lower() in ("atol", "rtol")]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not valid: {error}.", remedy) from None
    limits = dict(given)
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
