"""From a source to a case whose values are in the blob store."""

import os
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import models
from onnx_matrix.cases.case import Case, CaseSource, DataSet, Generation, Model
from onnx_matrix.cases.discovery import model_in
from onnx_matrix.cases.files import file_kinds, layout, pb_files, reader
from onnx_matrix.errors import InputError, ModelError
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.traits import output_traits
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value


def load(source: CaseSource, blobs: Blobs) -> Case:
    try:
        return _load(source, blobs)
    except PermissionError as error:
        if not Path(error.filename or "").is_relative_to(source.path):
            raise
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.", "Check its owner.") from None


def _load(source: CaseSource, blobs: Blobs) -> Case:
    path = Path(source.path)
    is_folder = path.is_dir()
    model_path = model_in(path) if is_folder else path
    if model_path is None:
        raise ModelError(f"{path} holds no model.", "Put model.onnx in it.")
    model, proto = models.read(model_path)
    libraries = tuple(map(_library, source.libraries))
    notes: list[str] = []
    tolerance = layout.read_tolerance(path, notes) if is_folder else None
    if source.inputs:
        data_sets = reader.read_inputs(source.inputs, model, blobs, source.allow_pickle, notes)
    else:
        data_sets = layout.read_data_sets(path, model, blobs, notes) if is_folder else ()
    generated = not data_sets
    if generated:
        from onnx_matrix.cases.generation import generate

        data_sets = generate(model, proto, source.generation or Generation(), blobs)
    elif source.generation is not None:
        notes.append("The case has inputs of its own, so none were generated.")
    model = _with_switches(model, proto, data_sets, blobs)
    return Case(
        source.name,
        model,
        data_sets,
        source.path,
        libraries,
        tolerance,
        generated,
        tuple(dict.fromkeys(map(file_kinds.legible, notes))),
    )


def _library(name: str) -> str:
    """Absolute, because a worker has its own folder and a bare name is looked up on the system's path."""
    path = Path(os.path.expanduser(name)).absolute()
    file_kinds.require_text(path)
    try:
        with path.open("rb") as file:
            models.refuse_pointer(path, file.read(len(pb_files.LFS_POINTER)))
    except OSError as error:
        raise ModelError(
            f"Cannot read the custom-operator library {name}: {error.strerror}.", "Check the path."
        ) from None
    return str(path)


def _with_switches(
    model: Model, proto: "pb.ModelProto", data_sets: tuple[DataSet, ...], blobs: Blobs
) -> Model:
    """Dropout is no matter of chance when every data set turns it off, and is when one turns it on."""
    if not any("Dropout" in op for op in model.ops):
        return model

    def is_zero(value: Value | None) -> bool:
        is_scalar = value is not None and value.kind == "tensor" and value.count == 1
        return value is not None and is_scalar and not any(blobs.path(value.blob).read_bytes())

    names = {name for data_set in data_sets for name in data_set.inputs}
    fed = {name: all(is_zero(data_set.inputs.get(name)) for data_set in data_sets) for name in names}
    traits = output_traits(proto, fed)
    outputs = tuple(replace(port, random=bool(traits[port.name]["random"])) for port in model.outputs)
    return replace(model, outputs=outputs)
