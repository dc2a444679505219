"""Inputs for a model that came without any: seeded, valid and not trivial."""

import math

from onnx_matrix import arrays
from onnx_matrix.cases.case import DataSet, Generation, Model
from onnx_matrix.cases.generation import constraints, sizes
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.cases.generation.recipes import Recipe, fill
from onnx_matrix.errors import InputError, nearest
from onnx_matrix.graph.flow import Flow, Shape
from onnx_matrix.graph.ports import Port
from onnx_matrix.graph.proto import pb
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_float, item_size

MAX_BYTES = 4 << 30
MAX_SAMPLES = 10_000
MAX_RANK = 32
_MEMBERS = 3
_STRING_BYTES = 64


def generate(
    model: Model, proto: "pb.ModelProto", generation: Generation, blobs: Blobs
) -> tuple[DataSet, ...]:
    _check_rules(model, generation)
    ports = [port for port in model.inputs if not port.has_default or port.name in generation.inputs]
    flow = Flow(proto)
    shapes = flow.input_shapes = sizes.shapes_for(ports, flow, generation)
    _check_size(ports, shapes, generation.samples)
    recipes = [_recipe(port, flow, generation) for port in ports]
    return tuple(
        DataSet(
            f"generated_{sample}",
            {
                port.name: _value(port.kinds, port, recipe, draws, blobs)
                for port, recipe in zip(ports, recipes, strict=True)
                for draws in [Draws(generation.seed, sample, port.name)]
            },
        )
        for sample in range(generation.samples)
    )


def default_shapes(model: Model, proto: "pb.ModelProto") -> dict[str, Shape]:
    return sizes.shapes_for([p for p in model.inputs if not p.has_default], Flow(proto), Generation())


def _check_rules(model: Model, generation: Generation) -> None:
    if not 1 <= generation.samples <= MAX_SAMPLES:
        raise InputError(f"Cannot generate {generation.samples} samples.", f"Ask for 1 to {MAX_SAMPLES:,}.")
    ports = {port.name: port for port in model.inputs}
    for name, rule in generation.inputs.items():
        if name not in ports:
            raise InputError(f"The model has no input '{name}'.", nearest(name, ports))
        if rule.range and not -math.inf < rule.range[0] <= rule.range[1] < math.inf:
            raise InputError(
                f"The range of '{name}' is {list(rule.range)}.", "Give two finite numbers, the lower first."
            )
        if rule.range and ports[name].dtype == "string":
            raise InputError(f"The input '{name}' holds strings, which have no range.", "Give it as a file.")
    named = dict.fromkeys(dim for port in model.inputs for dim in port.shape or () if isinstance(dim, str))
    for name, size in generation.dims.items():
        if name not in named:
            raise InputError(f"No input of the model has a dimension '{name}'.", nearest(name, named))
        if size < 0:
            raise InputError(f"The dimension '{name}' cannot be {size}.", "Give a size of 0 or more.")


def _check_size(ports: list[Port], shapes: dict[str, Shape], samples: int) -> None:
    weights = {}
    for port in ports:
        if port.kind == "sparse_tensor" or not port.dtype or len(shapes[port.name]) > MAX_RANK:
            raise InputError(
                f"Cannot generate the input '{port.name}', which is {port.describe()}.",
                "Give the inputs as a file.",
            )
        members = _MEMBERS ** sum(kind in ("sequence", "map") for kind in port.kinds)
        each = _STRING_BYTES if port.dtype == "string" else item_size(port.dtype)
        weights[port.name] = members * each * math.prod(max(size, 1) for size in shapes[port.name])
    if (total := samples * sum(weights.values())) > MAX_BYTES:
        largest = max(weights, key=weights.__getitem__)
        raise InputError(
            f"The inputs would take {-(-total >> 30):,} GiB, and at most {MAX_BYTES >> 30} are generated;"
            f" the largest is '{largest}', {list(shapes[largest])}.",
            "Ask for smaller shapes or fewer samples, or give the inputs as a file.",
        )


def _recipe(port: Port, flow: Flow, generation: Generation) -> Recipe:
    rule, shapes = generation.inputs.get(port.name), flow.input_shapes
    need = constraints.need_of(port.name, flow)
    unexplained = not is_float(port.dtype) and port.dtype != "bool" and need == constraints.InputConstraint()
    return Recipe(
        name=port.name,
        dtype=port.dtype,
        shape=shapes[port.name],
        need=need,
        range=rule.range if rule else None,
        steers=unexplained and constraints.steers(port.name, flow),
        past=sizes.past_length(shapes),
        length=_sequence_length(flow),
    )


def _sequence_length(flow: Flow) -> int:
    """The first size that varies after the batch, or else the second axis of the first input."""
    for varying in (True, False):
        for entry in flow.model.graph.input:
            shape = flow.input_shapes.get(entry.name, ())
            for size, dim in list(zip(shape, entry.type.tensor_type.shape.dim, strict=False))[1:]:
                if not varying or dim.dim_value <= 0:
                    return size
    return 0


def _value(kinds: tuple[str, ...], port: Port, recipe: Recipe, draws: Draws, blobs: Blobs) -> Value:
    if not kinds or kinds[0] == "tensor":
        return fill(recipe, draws, blobs)
    if kinds[0] == "optional":
        return _value(kinds[1:], port, recipe, draws, blobs)
    if kinds[0] == "sequence":
        return Value(
            "sequence", items=tuple(_value(kinds[1:], port, recipe, draws, blobs) for _ in range(_MEMBERS))
        )
    keys = (
        sorted(set(recipe.need.words or "abc"))[:_MEMBERS] if port.key_dtype == "string" else range(_MEMBERS)
    )
    members = {key: arrays.load(_value(kinds[1:], port, recipe, draws, blobs), blobs) for key in keys}
    return arrays.store(members, blobs)
