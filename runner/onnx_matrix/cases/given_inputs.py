"""Inputs that a caller has in memory, matched to a model's ports as the contents of a file are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.cases.case import DataSet, Model
from onnx_matrix.cases.files.input_checks import Fitter, expectation, required_ports
from onnx_matrix.errors import InputError
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, Values


def data_sets(given: Sequence[Any], model: Model, blobs: Blobs, notes: list[str]) -> tuple[DataSet, ...]:
    """Return a data set for each mapping of names to arrays, or one for arrays in the model's order."""
    if not any(isinstance(item, Mapping) for item in given):
        given = [_by_position(given, model)]
    made = []
    for number, sample in enumerate(given):
        origin = f"inputs[{number}]" if len(given) > 1 else "`inputs`"
        if not isinstance(sample, Mapping):
            raise InputError(
                f"{origin} is no mapping, and others are.", "Map each input's name to its array."
            )
        fitter = Fitter(origin, "input", model.inputs, blobs, notes)
        made.append(DataSet(f"sample_{number}", _fit(sample, fitter)))
    return tuple(made)


def _by_position(given: Sequence[Any], model: Model) -> dict[str, Any]:
    names = [port.name for port in required_ports(model.inputs)]
    if len(given) != len(names):
        raise InputError(
            f"The inputs have no names and number {len(given)}, where the model takes {len(names)}.",
            f"Give a mapping of names to arrays for each sample. {expectation(model.inputs)}",
        )
    return dict(zip(names, given, strict=True))


def _fit(sample: Mapping[str, Any], fitter: Fitter) -> Values:
    """Return the sample's values in the model's order."""
    values: Values = {}
    for name, item in sample.items():
        port = fitter.port(str(name))
        if port.name in values:
            raise InputError(f"{fitter.origin} has '{port.name}' twice.", "Remove one of them.")
        values[port.name] = fitter.fit(_with_arrays_stored(item, port.name, fitter), port)
    for port in required_ports(fitter.ports):
        if port.name not in values:
            raise InputError(
                f"There is no value for '{port.name}' in {fitter.origin}.", expectation(fitter.ports)
            )
    return {port.name: values[port.name] for port in fitter.ports if port.name in values}


def _with_arrays_stored(item: Any, name: str, fitter: Fitter) -> Any:
    """Store each array in the item. Lists and plain scalars stay, to take the port's own type."""
    if isinstance(item, Mapping):
        return {key: _with_arrays_stored(member, name, fitter) for key, member in item.items()}
    if isinstance(item, list | tuple):
        return [_with_arrays_stored(member, name, fitter) for member in item]
    if isinstance(item, np.generic) and item.dtype.kind in "biufU":
        return item.item()
    if item is None or isinstance(item, int | float | str):
        return item
    array = np.asarray(item)
    holds_objects = array.dtype == object and not all(isinstance(each, str | bytes) for each in array.flat)
    if holds_objects or arrays.dtype_name(array) not in DTYPE_NUMBERS:
        raise InputError(
            f"'{name}' in {fitter.origin} has the type {array.dtype}, which ONNX cannot hold.",
            "Give an array of numbers or of strings.",
        )
    return arrays.store(array, fitter.blobs)
