"""From a source to a case whose values are in the blob store."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import models
from onnx_matrix.cases.case import Case, CaseSource, DataSet, Generation, Model, Rollout
from onnx_matrix.cases.discovery import model_in
from onnx_matrix.cases.files import file_kinds, layout, reader
from onnx_matrix.cases.reach import hiding_places
from onnx_matrix.errors import InputError, ModelError
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.traits import output_ports
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value


def load(source: CaseSource, blobs: Blobs, given: Sequence[object] = ()) -> Case:
    """Read a case's model and data. Inputs `given` in memory replace its own.

    Inputs that it lacks are generated.
    """
    try:
        return _load(source, blobs, given)
    except PermissionError as error:
        if not Path(error.filename or "").is_relative_to(source.path):
            raise
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.", "Check its owner.") from None


def _load(source: CaseSource, blobs: Blobs, given: Sequence[object]) -> Case:
    path = Path(source.path)
    is_folder = path.is_dir()
    model_path = model_in(path) if is_folder else path
    if model_path is None:
        raise ModelError(f"{path} holds no model.", "Put model.onnx in it.")
    model, proto = models.read(model_path)
    libraries = tuple(map(_library_path, source.libraries))
    notes: list[str] = []
    tolerance = layout.read_tolerance(path, notes) if is_folder else None
    rollout = _rollout_of(source, model, layout.read_rollout(path) if is_folder else None)
    generation = source.generation or Generation()
    as_given = model
    if rollout:
        from onnx_matrix.cases.rollouts.roles import with_state_optional

        as_given = with_state_optional(model, rollout)
        if not generation.is_count_given:
            generation = replace(generation, samples=1)  # its steps give the session other inputs
    if given:
        from onnx_matrix.cases import given_inputs  # it needs numpy

        data_sets = given_inputs.data_sets(given, as_given, blobs, notes)
    elif source.inputs:
        data_sets = reader.read_inputs(
            source.inputs, as_given, blobs, source.allow_pickle, notes, by_number=rollout is not None
        )
    elif is_folder:
        data_sets = layout.read_data_sets(path, as_given, blobs, notes)
    else:
        data_sets = ()
    generated = not data_sets
    if generated:
        from onnx_matrix.cases.generation import generate

        data_sets = generate(model, proto, generation, blobs)
    elif source.generation is not None:
        notes.append("The case has inputs of its own, so none were generated.")
    model = _with_dropout_as_fed(model, proto, data_sets, blobs)
    if model.unseeded_digest and any(port.random for port in model.outputs):
        notes.append(
            "Random nodes were given fixed seeds, in a copy of the model, so one set of draws is run."
        )
    return Case(
        name=source.name,
        model=model,
        data_sets=data_sets,
        source=source.path,
        libraries=libraries,
        tolerance=tolerance,
        generated=generated,
        may_hide_parts=generated and hiding_places.has_any(model, proto),
        notes=tuple(dict.fromkeys(map(file_kinds.legible, notes))),
        generator=layout.read_generator(path) if is_folder and model.random_nodes else "",
        rollout=rollout,
    )


def _rollout_of(source: CaseSource, model: Model, own: Rollout | None) -> Rollout | None:
    """Return the rollout that is asked for, laid over the case folder's `own`, with its feed resolved."""
    if source.rollout is None and own is None:
        return None
    from onnx_matrix.cases.rollouts import feeds

    asked = source.rollout or Rollout()
    own = own or Rollout()
    return feeds.resolve(Rollout(asked.steps or own.steps, asked.feed or own.feed), model, source.name)


def with_data_sets(case: Case, data_sets: tuple[DataSet, ...], blobs: Blobs) -> Case:
    """Return the case with other data sets, which may switch its Dropout on or off."""
    model = case.model
    if any("Dropout" in op for op in model.ops):
        model = _with_dropout_as_fed(model, models.parse(Path(model.path)), data_sets, blobs)
    return replace(case, model=model, data_sets=data_sets)


def _library_path(name: str) -> str:
    """Check a custom-operator library and return its absolute path.

    A worker has its own folder, and a bare name would be looked up on the system's path.
    """
    path = Path(os.path.expanduser(name)).absolute()
    file_kinds.require_text(path)
    try:
        with path.open("rb") as file:
            file_kinds.refuse_lfs_pointer(path, file.read(len(file_kinds.LFS_POINTER)), ModelError)
    except OSError as error:
        raise ModelError(
            f"Cannot read the custom-operator library {name}: {error.strerror}.", "Check the path."
        ) from None
    return str(path)


def _with_dropout_as_fed(
    model: Model, proto: "pb.ModelProto", data_sets: tuple[DataSet, ...], blobs: Blobs
) -> Model:
    """Mark anew which outputs are random, knowing whether the data sets switch Dropout on or off."""
    if not any("Dropout" in op for op in model.ops):
        return model
    fed_zero = {}
    for name in {name for data_set in data_sets for name in data_set.inputs}:
        fed_zero[name] = all(_is_scalar_zero(data_set.inputs.get(name), blobs) for data_set in data_sets)
    is_random = {port.name: port.random for port in output_ports(proto, fed_zero)}
    outputs = tuple(replace(port, random=is_random[port.name]) for port in model.outputs)
    return replace(model, outputs=outputs)


def _is_scalar_zero(value: Value | None, blobs: Blobs) -> bool:
    if value is None or value.kind != "tensor" or value.count != 1:
        return False
    return not any(blobs.path(value.blob).read_bytes())
