"""The user's own files of inputs, or of outputs to take as the golden, matched to a model's ports."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx_matrix.cases.case import DataSet, Model
from onnx_matrix.cases.files import file_kinds, layout, pb_files
from onnx_matrix.cases.files.input_checks import MAX_LISTED, Fitter, expectation, find_port, required_ports
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values

# A folder is read for the first of these kinds that it has.
_KINDS_IN_A_FOLDER = ((".npy", ".pb"), (".npz", ".safetensors"), file_kinds.TABLE_SUFFIXES)
# Excel saves tab-separated tables as .txt. In a folder, such a file is more often something else.
_TABLE_SUFFIXES = (*file_kinds.TABLE_SUFFIXES, ".txt")


def split(spec: str, names: Sequence[str] = ()) -> tuple[str, Path]:
    """`NAME=FILE` or `FILE`, where either part may itself hold `=`. The name is empty for a bare file."""
    if "=" not in spec or os.path.exists(os.path.expanduser(spec)) or file_kinds.matches(spec):
        return "", Path(os.path.expanduser(spec))
    matching = [name for name in names if spec.startswith(f"{name}=")]
    name = max(matching, key=len) if matching else spec.partition("=")[0]
    return name, Path(os.path.expanduser(spec.removeprefix(f"{name}=")))


def expand(specs: Sequence[str], model: Model, by_number: bool = False) -> list[tuple[str, Path]]:
    """`split` for each spec, with what a glob matches in its place."""
    names = [port.name for port in model.inputs]
    given = []
    for spec in specs:
        name, path = split(spec, names)
        paths = file_kinds.matches(str(path)) or [path]
        if by_number:
            paths = sorted(paths, key=_number_order)
        given += [(name, each) for each in paths]
    return given


def _number_order(path: Path) -> str:
    """A key that puts chunk2 before chunk10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def read_inputs(
    specs: Sequence[str],
    model: Model,
    blobs: Blobs,
    allow_pickle: bool,
    notes: list[str],
    by_number: bool = False,
) -> tuple[DataSet, ...]:
    """The data sets that these files, folders and globs make together. Each spec is as `split` takes it.

    With `by_number`, the files of a glob or a folder are read in the order of the numbers in their names.
    """
    parts = []
    for name, path in expand(specs, model, by_number):
        parts += _read_path(name, path, model, blobs, allow_pickle, notes, by_number)
    origin = ", ".join(specs) if len(specs) <= MAX_LISTED else f"{specs[0]} and {len(specs) - 1:,} more"
    data_sets = _join(parts, model.inputs, "input", origin)
    if all(data_set.expected is not None for data_set in data_sets):
        notes.append("The outputs beside the input files are taken as expected.")
    elif any(part.expected is not None for part in parts):
        notes.append("Only some of the inputs come with expected outputs, so those are not used.")
        data_sets = [replace(data_set, expected=None) for data_set in data_sets]
    if len({data_set.name for data_set in data_sets}) < len(data_sets):
        data_sets = [replace(data_set, name=f"sample_{number}") for number, data_set in enumerate(data_sets)]
    return tuple(data_sets)


def _read_path(
    name: str, path: Path, model: Model, blobs: Blobs, allow_pickle: bool, notes: list[str], by_number: bool
) -> list[DataSet]:
    """The samples in one file or folder, each of which may have only some of the inputs."""
    if not name and (folders := data_set_folders(path, "input")):
        return [layout.read_data_set(folder, model, blobs, notes) for folder in folders]
    files = [path]
    if not name and path.is_dir() and (loose := loose_inputs(path, model)):
        files = sorted(loose, key=_number_order) if by_number else loose
    data_sets = []
    for file in files:
        fitter = Fitter(str(file), "input", model.inputs, blobs, notes)
        data_sets += _named(file, _read_samples(file, name, fitter, allow_pickle))
    if files[0].suffix.lower() in _KINDS_IN_A_FOLDER[0]:  # such a file is only one input of a sample
        return _named(path, [data_set.inputs for data_set in data_sets])
    return data_sets


def _named(path: Path, samples: list[Values]) -> list[DataSet]:
    """The samples as data sets that are named after the path, and numbered if there are several."""
    label = file_kinds.legible(path.name)
    if len(samples) == 1:
        return [DataSet(label, samples[0])]
    return [DataSet(f"{label}[{number}]", sample) for number, sample in enumerate(samples)]


def read_outputs(path: Path | str, model: Model, blobs: Blobs, allow_pickle: bool) -> tuple[Values, ...]:
    """Every output for each sample, in the type and shape that it was saved in."""
    path = Path(path)
    if folders := data_set_folders(path, "output"):
        return tuple(layout.read_side(folder, "output", model.outputs, blobs) for folder in folders)
    fitter = Fitter(str(path), "output", model.outputs, blobs, [])
    # `_join` works on a data set's inputs, so the outputs travel in their place.
    parts = [DataSet(path.name, sample) for sample in _read_samples(path, "", fitter, allow_pickle)]
    return tuple(part.inputs for part in _join(parts, model.outputs, "output", str(path)))


def data_set_folders(path: Path, side: str) -> list[Path]:
    """The data sets that a path stands for: itself, those in it, or none."""
    if not path.is_dir():
        return []
    numbered = layout.side_files(path, side).values()
    # Without outputs, input_0.npy and input_1.npy can be two samples of one input.
    has_pb_files = any(file.suffix.lower() == ".pb" for file in numbered)
    if numbered and (layout.side_files(path, "output") or has_pb_files):
        return [path]
    return layout.data_set_folders(path)


def loose_inputs(folder: Path, model: Model) -> list[Path]:
    """The files of inputs in a folder that is no data set, except for those named as outputs."""
    members = [path for path in file_kinds.entries(folder) if not _is_named_as_output(path, model)]
    for suffixes in _KINDS_IN_A_FOLDER:
        if files := [path for path in members if path.suffix.lower() in suffixes]:
            file_kinds.refuse_too_many_files(folder, files)
            return files
    return []


def _is_named_as_output(path: Path, model: Model) -> bool:
    if find_port(path.stem, model.inputs):
        return False
    return bool(find_port(path.stem, model.outputs) or re.fullmatch(r"output(_\d+)?", path.stem.lower()))


def _join(parts: list[DataSet], ports: Sequence[Port], side: str, origin: str) -> list[DataSet]:
    """Make whole samples of the parts, with their values in the model's order."""
    required = {port.name for port in required_ports(ports)}
    if not all(required.issubset(part.inputs) for part in parts):
        parts = _zip_parts(parts, ports, side, origin)
    samples = []
    for part in parts:
        in_order = {port.name: part.inputs[port.name] for port in ports if port.name in part.inputs}
        samples.append(replace(part, inputs=in_order))
    return samples


def _zip_parts(parts: list[DataSet], ports: Sequence[Port], side: str, origin: str) -> list[DataSet]:
    """Make the nth sample of the nth value that was given for each port."""
    columns: dict[str, list[Value]] = defaultdict(list)
    for part in parts:
        for name, value in part.inputs.items():
            columns[name].append(value)
    if missing := [port.name for port in required_ports(ports) if port.name not in columns]:
        listed = ", ".join(f"'{name}'" for name in missing[:MAX_LISTED])
        raise InputError(f"There is no value for {listed} in {origin}.", expectation(ports, side))
    if len({len(column) for column in columns.values()}) > 1:
        counts = ", ".join(f"{len(column)} for '{name}'" for name, column in columns.items())
        remedy = f"Give every {side} for each sample."
        incomplete = [part.name for part in parts if len(part.inputs) < len(columns)]
        if len(incomplete) < len(parts):
            remedy += f" {incomplete[0]} has only some."
        raise InputError(f"The values in {origin} number {counts}.", remedy)
    samples = []
    for number, row in enumerate(zip(*columns.values(), strict=True)):
        samples.append(DataSet(f"sample_{number}", dict(zip(columns, row, strict=True))))
    return samples


def _read_samples(path: Path, name: str, fitter: Fitter, allow_pickle: bool) -> list[Values]:
    """The samples in one file. `name` is the port that the user gave it for, or empty."""
    if not path.exists():
        raise InputError(f"{path} does not exist.", file_kinds.remedy_for_missing(path))
    chosen = fitter.port(name) if name else None
    if path.is_dir():
        raise InputError(f"{path} is a folder with no data set in it.", "Name the files themselves.")
    if path.suffix.lower() == ".pb":
        return [_read_pb(path, chosen, fitter)]
    if fitter.side == "input" and path.suffix.lower() in _TABLE_SUFFIXES:
        from onnx_matrix.cases.files import tables

        ports = [chosen] if chosen else required_ports(fitter.ports)
        return tables.read(path, ports, fitter.blobs, fitter.notes)
    from onnx_matrix.cases.files import formats

    content = formats.read(path, fitter.blobs, allow_pickle)
    if chosen and "map" in chosen.kinds:
        return [{chosen.name: fitter.fit(content, chosen)}]
    is_several = isinstance(content, list) and content and all(isinstance(entry, dict) for entry in content)
    samples = content if is_several else [content]
    if chosen:
        return [_fit_to_port(sample, chosen, fitter) for sample in samples]
    return [_fit_to_model(sample, path, fitter) for sample in samples]


def _read_pb(path: Path, chosen: Port | None, fitter: Fitter) -> Values:
    likely = chosen or _guess_port(path, fitter)
    saved_name, value = pb_files.read(path, likely.kind if likely else "tensor", fitter.blobs)
    if chosen:
        port = chosen
    elif saved_name:
        port = fitter.port(saved_name)
    else:
        port = _require_port(path, fitter)
    return {port.name: fitter.fit(value, port)}


def _fit_to_port(content: Any, port: Port, fitter: Fitter) -> Values:
    """Take the content for one port; of a mapping, the entry of that name or the only one."""
    if isinstance(content, dict):
        if port.name in content:
            content = content[port.name]
        elif len(content) == 1:
            (content,) = content.values()
    return {port.name: fitter.fit(content, port)}


def _fit_to_model(content: Any, path: Path, fitter: Fitter) -> Values:
    """Match the content to ports: by the names in it, else by their order, else by the file's name."""
    required = required_ports(fitter.ports)
    if in_order := _unnamed_arrays(content, required):
        fitter.notes.append(f"The arrays in {path.name} have no names and were taken in the model's order.")
        content = {port.name: item for port, item in zip(required, in_order, strict=True)}
    if not isinstance(content, dict):
        content = {_require_port(path, fitter).name: content}
    values: Values = {}
    for key, item in content.items():
        port = fitter.port(str(key))
        if port.name in values:
            raise InputError(f"{path} has '{port.name}' twice.", "Remove one of them.")
        values[port.name] = fitter.fit(item, port)
    return values


def _unnamed_arrays(content: Any, ports: list[Port]) -> list[Value]:
    """The arrays of `numpy.savez(file, a, b)` or of a pickled list, if there is one for each port."""
    keys = [f"arr_{number}" for number in range(len(ports))]
    are_port_names = set(keys) == {port.name for port in ports}
    if isinstance(content, dict) and set(content) == set(keys) and not are_port_names:
        content = [content[key] for key in keys]
    if not isinstance(content, list) or len(content) != len(ports):
        return []
    if all(isinstance(item, Value) for item in content) and all(port.kind == "tensor" for port in ports):
        return content
    return []


def _guess_port(path: Path, fitter: Fitter) -> Port | None:
    """The port that a file of one unnamed value is for."""
    if port := find_port(path.stem, fitter.ports):
        return port
    required = required_ports(fitter.ports)
    if len(required) == 1:
        return required[0]
    numbered = re.fullmatch(rf"{fitter.side}_(\d+)", path.stem, re.IGNORECASE)
    if numbered and int(numbered[1]) < len(required):
        return required[int(numbered[1])]
    return None


def _require_port(path: Path, fitter: Fitter) -> Port:
    if port := _guess_port(path, fitter):
        return port
    remedy = f"Write NAME={path}." if fitter.side == "input" else "Save all outputs by name in one file."
    raise InputError(
        f"{path} does not say which {fitter.side} it is for.",
        f"{remedy} {expectation(fitter.ports, fitter.side)}",
    )
