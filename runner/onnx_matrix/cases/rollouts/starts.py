"""The inputs of a rollout's first step."""

import numpy as np

from onnx_matrix import arrays
from onnx_matrix.cases.case import Model
from onnx_matrix.cases.rollouts.roles import Roles
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values


def completed(given: Values, model: Model, roles: Roles, blobs: Blobs) -> Values:
    """Return the inputs with those that they lack: a state of zeros, an empty cache, and what fits those."""
    inputs = dict(given)
    for port in model.inputs:
        if port.name in roles.sources and port.name not in inputs and not port.has_default:
            inputs[port.name] = _blank_state(port, given, model, roles, blobs)
    batch, count = size_of_chunk(inputs, roles)
    past = _past_length(inputs, model, roles)
    for port in model.inputs:
        if port.name in roles.advancing and port.name not in inputs:
            array = _first_value(port, roles, batch, count, past)
            inputs[port.name] = arrays.store(array.astype(arrays.numpy_dtype(port.dtype)), blobs)
    return {port.name: inputs[port.name] for port in model.inputs if port.name in inputs}


def with_empty_cache(generated: Values, model: Model, roles: Roles, blobs: Blobs) -> Values:
    """Return generated inputs as a generation starts. They stay as they are if the cache cannot be empty."""
    inputs = {name: value for name, value in generated.items() if name not in roles.advancing}
    growing = _growing_caches(model, roles)
    for port, axis in growing:
        if port.name in generated:
            shape = list(generated[port.name].shape)
            shape[axis] = 0
            inputs[port.name] = _zeros(shape, port, blobs)
    return completed(inputs, model, roles, blobs) if growing else generated


def size_of_chunk(inputs: Values, roles: Roles) -> tuple[int, int]:
    """Return how many rows a step's new data has, and how many positions in each."""
    if roles.tokens in inputs:
        *batch, count = inputs[roles.tokens].shape or (1,)
        return int(np.prod(batch)), count
    for name, value in inputs.items():
        if name not in roles.sources and name not in roles.advancing and value.shape:
            return value.shape[0], (*value.shape, 1)[1]
    return 1, 1


def length_axis(port: Port) -> int | None:
    """Return the axis along which a cache may grow, or None if its size is fixed."""
    open_axes = []
    for axis, dim in enumerate(port.shape or ()):
        if axis and not isinstance(dim, int) and "batch" not in str(dim).lower():
            open_axes.append(axis)
    if port.kind != "tensor" or not open_axes:
        return None
    last_but_one = len(port.shape or ()) - 2
    return last_but_one if last_but_one in open_axes else open_axes[-1]


def _growing_caches(model: Model, roles: Roles) -> list[tuple[Port, int]]:
    """Return each cache that may grow from step to step, with its axis."""
    growing = []
    for port in model.inputs:
        axis = length_axis(port)
        if port.name in roles.caches and port.name not in roles.of_encoder and axis is not None:
            growing.append((port, axis))
    return growing


def _past_length(inputs: Values, model: Model, roles: Roles) -> int:
    for port, axis in _growing_caches(model, roles):
        if port.name in inputs:
            return inputs[port.name].shape[axis]
    return 0


def _blank_state(port: Port, given: Values, model: Model, roles: Roles, blobs: Blobs) -> Value:
    if port.kind != "tensor" or port.shape is None or port.dtype in ("", "string"):
        raise InputError(
            f"Cannot make a first '{port.name}', which is {port.describe()}.", "Add it to the inputs."
        )
    named_sizes: dict[int | str | None, int] = {}
    for other in model.inputs:
        if other.name in given:
            named_sizes.update(zip(other.shape or (), given[other.name].shape, strict=False))
    batch, _ = size_of_chunk(given, roles)
    shape = []
    for axis, dim in enumerate(port.shape):
        if isinstance(dim, int):
            shape.append(dim)
        elif (roles.tokens or roles.mask) and port.name in roles.caches and axis == length_axis(port):
            shape.append(0)
        elif dim is not None and dim in named_sizes:
            shape.append(named_sizes[dim])
        elif "past" in str(dim):
            shape.append(0)
        else:
            shape.append(batch)
    return _zeros(shape, port, blobs)


def _zeros(shape: list[int], port: Port, blobs: Blobs) -> Value:
    return arrays.store(np.zeros(shape, arrays.numpy_dtype(port.dtype)), blobs)


def _first_value(port: Port, roles: Roles, batch: int, count: int, past: int) -> arrays.Array:
    """Return the mask, positions, offset or branch for `count` new tokens after `past` earlier ones."""
    rank = 2 if port.shape is None else len(port.shape)
    if port.name == roles.mask:
        declared = port.shape[-1] if port.shape else None
        length = declared if isinstance(declared, int) else past + count
        return np.broadcast_to(np.arange(length) < past + count, (batch, length))
    if port.name == roles.branch:
        return np.full((1,) * rank, past > 0)
    if port.name == roles.offset or not rank:
        return np.full((1,) * rank, past)
    leading = [dim if isinstance(dim, int) else batch for dim in (port.shape or (None, None))[:-1]]
    return np.broadcast_to(np.arange(past, past + count), (*leading, count))
