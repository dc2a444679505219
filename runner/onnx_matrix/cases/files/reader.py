"""The user's own files of inputs, or of outputs to take as the golden, matched to a model's ports."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onnx_matrix.cases.case import DataSet, Model
from onnx_matrix.cases.files import file_kinds, layout, pb_files
from onnx_matrix.cases.files.input_checks import Fitter, expectation, find_port
from onnx_matrix.errors import InputError, nearest
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values


def split(spec: str, names: Sequence[str] = ()) -> tuple[str, Path]:
    """`NAME=FILE` or `FILE`, where either part may itself hold `=`. The name is empty for a bare file."""
    if "=" not in spec or os.path.exists(os.path.expanduser(spec)):
        return "", Path(os.path.expanduser(spec))
    name = max((name for name in names if spec.startswith(f"{name}=")), key=len, default=spec.split("=")[0])
    return name, Path(os.path.expanduser(spec[len(name) + 1 :]))


def read_inputs(
    specs: Sequence[str], model: Model, blobs: Blobs, allow_pickle: bool, notes: list[str]
) -> tuple[DataSet, ...]:
    parts: list[DataSet] = []
    for spec in specs:
        name, path = split(spec, [port.name for port in model.inputs])
        if not name and (folders := data_set_folders(path, "input")):
            parts += [layout.read_data_set(folder, model, blobs, notes) for folder in folders]
            continue
        fitter = Fitter(str(path), "input", model.inputs, blobs, notes)
        members = loose_inputs(path, model) if path.is_dir() and not name else []
        samples = []
        for file in members or [path]:
            samples += _samples(file, name, fitter, allow_pickle)
        label = file_kinds.legible(path.name)
        labels = [f"{label}[{n}]" for n in range(len(samples))] if len(samples) > 1 else [label]
        parts += map(DataSet, labels, samples)
    data_sets = _joined(parts, model.inputs, "input", ", ".join(specs))
    with_outputs = sum(data_set.expected is not None for data_set in data_sets)
    if with_outputs == len(data_sets):
        notes.append("The outputs beside the input files are taken as expected.")
    elif any(part.expected is not None for part in parts):
        notes.append("Only some of the inputs come with expected outputs, so those are not used.")
    repeated = len({data_set.name for data_set in data_sets}) < len(data_sets)
    return tuple(
        DataSet(
            f"sample_{number}" if repeated else data_set.name,
            data_set.inputs,
            data_set.expected if with_outputs == len(data_sets) else None,
        )
        for number, data_set in enumerate(data_sets)
    )


def read_outputs(path: Path | str, model: Model, blobs: Blobs, allow_pickle: bool) -> tuple[Values, ...]:
    """Every output for each sample, in the type and shape that it was saved in."""
    path = Path(path)
    if folders := data_set_folders(path, "output"):
        return tuple(layout.read_side(folder, "output", model.outputs, blobs) for folder in folders)
    samples = _samples(path, "", Fitter(str(path), "output", model.outputs, blobs, []), allow_pickle)
    parts = [DataSet(path.name, sample) for sample in samples]
    return tuple(part.inputs for part in _joined(parts, model.outputs, "output", str(path)))


def data_set_folders(path: Path, side: str) -> list[Path]:
    """The data sets that a path stands for: itself, those in it, or none."""
    if not path.is_dir():
        return []
    numbered = layout.side_files(path, side).values()
    # Without outputs, input_0.npy and input_1.npy can be two samples of one input.
    if numbered and (layout.side_files(path, "output") or any(f.suffix.lower() == ".pb" for f in numbered)):
        return [path]
    return layout.data_set_folders(path)


def loose_inputs(folder: Path, model: Model) -> list[Path]:
    """The `.npy` and `.pb` files of a folder that is no data set, but for those named as outputs."""
    members = [path for path in file_kinds.entries(folder) if path.suffix.lower() in (".npy", ".pb")]
    return [path for path in members if not _is_named_as_output(path, model)]


def _is_named_as_output(path: Path, model: Model) -> bool:
    if find_port(path.stem, model.inputs):
        return False
    return bool(find_port(path.stem, model.outputs) or re.fullmatch(r"output(_\d+)?", path.stem.lower()))


def _joined(parts: list[DataSet], ports: Sequence[Port], side: str, origin: str) -> list[DataSet]:
    """Whole samples stay as they are. Otherwise the nth value of each port makes the nth sample."""
    needed = [port.name for port in ports if not port.has_default]
    if not all(name in part.inputs for part in parts for name in needed):
        columns: dict[str, list[Value]] = defaultdict(list)
        for part in parts:
            for name, value in part.inputs.items():
                columns[name].append(value)
        if missing := [name for name in needed if name not in columns]:
            listed = ", ".join(f"'{name}'" for name in missing[:12])
            raise InputError(f"There is no value for {listed} in {origin}.", expectation(ports, side))
        if len({len(column) for column in columns.values()}) > 1:
            counts = ", ".join(f"{len(column)} for '{name}'" for name, column in columns.items())
            raise InputError(
                f"The values in {origin} number {counts}.", f"Give every {side} for each sample."
            )
        rows = zip(*columns.values(), strict=True)
        parts = [DataSet(f"sample_{n}", dict(zip(columns, row, strict=True))) for n, row in enumerate(rows)]
    return [
        DataSet(
            part.name, {p.name: part.inputs[p.name] for p in ports if p.name in part.inputs}, part.expected
        )
        for part in parts
    ]


def _samples(path: Path, name: str, fitter: Fitter, allow_pickle: bool) -> list[Values]:
    if not path.exists():
        beside = sorted(os.listdir(path.parent)) if path.parent.is_dir() else []
        raise InputError(
            f"{path} does not exist.", nearest(path.name, beside) if beside else "Check the path."
        )
    chosen = fitter.port(name) if name else None
    if path.is_dir():
        raise InputError(f"{path} is a folder with no data set in it.", "Name the files themselves.")
    if path.suffix.lower() == ".pb":
        likely = chosen or _port_of(path, fitter)
        saved_as, value = pb_files.read(path, likely.kind if likely else "tensor", fitter.blobs)
        port = chosen or (fitter.port(saved_as) if saved_as else _named_by_file(path, fitter))
        return [{port.name: fitter.fit(value, port)}]
    from onnx_matrix.cases.files import formats

    content = formats.read(path, fitter.blobs, allow_pickle)
    several = isinstance(content, list) and content and all(isinstance(entry, dict) for entry in content)
    if chosen and "map" in chosen.kinds:
        return [{chosen.name: fitter.fit(content, chosen)}]
    return [_sample(entry, path, chosen, fitter) for entry in (content if several else [content])]


def _sample(content: Any, path: Path, chosen: Port | None, fitter: Fitter) -> Values:
    if chosen:
        if isinstance(content, dict) and (len(content) == 1 or chosen.name in content):
            content = content.get(chosen.name, next(iter(content.values())))
        return {chosen.name: fitter.fit(content, chosen)}
    needed = [port for port in fitter.ports if not port.has_default]
    if in_order := _unnamed_arrays(content, needed):
        fitter.notes.append(f"The arrays in {path.name} have no names and were taken in the model's order.")
        content = {port.name: item for port, item in zip(needed, in_order, strict=True)}
    if not isinstance(content, dict):
        content = {_named_by_file(path, fitter).name: content}
    values: Values = {}
    for key, item in content.items():
        port = fitter.port(str(key))
        if port.name in values:
            raise InputError(f"{path} has '{port.name}' twice.", "Remove one of them.")
        values[port.name] = fitter.fit(item, port)
    return values


def _unnamed_arrays(content: Any, needed: list[Port]) -> list[Value]:
    """What `numpy.savez(file, a, b)` writes, or a pickled list, if it has one array for each port."""
    keys = [f"arr_{number}" for number in range(len(needed))]
    if isinstance(content, dict) and set(content) == set(keys) != {port.name for port in needed}:
        content = [content[key] for key in keys]
    fits = isinstance(content, list) and len(content) == len(needed)
    plain = fits and all(isinstance(item, Value) for item in content)
    return list(content) if plain and all(port.kind == "tensor" for port in needed) else []


def _port_of(path: Path, fitter: Fitter) -> Port | None:
    """The port that a file of one unnamed value is for."""
    needed = [port for port in fitter.ports if not port.has_default]
    numbered = re.fullmatch(rf"{fitter.side}_(\d+)", path.stem, re.IGNORECASE)
    if port := find_port(path.stem, fitter.ports):
        return port
    if len(needed) == 1:
        return needed[0]
    return needed[int(numbered[1])] if numbered and int(numbered[1]) < len(needed) else None


def _named_by_file(path: Path, fitter: Fitter) -> Port:
    if port := _port_of(path, fitter):
        return port
    remedy = f"Write NAME={path}." if fitter.side == "input" else "Save all outputs by name in one file."
    raise InputError(
        f"{path} does not say which {fitter.side} it is for.",
        f"{remedy} {expectation(fitter.ports, fitter.side)}",
    )
