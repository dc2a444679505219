"""Inputs for a model that came without any: seeded, valid and not trivial."""

import math
from collections.abc import Collection

from onnx_matrix import arrays
from onnx_matrix.cases.case import DataSet, Generation, Model
from onnx_matrix.cases.generation import constraints, sizes
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.cases.generation.operands import InputConstraint
from onnx_matrix.cases.generation.recipes import Recipe, fill
from onnx_matrix.errors import InputError, nearest
from onnx_matrix.graph.flow import Flow, Shape
from onnx_matrix.graph.ports import Port
from onnx_matrix.graph.proto import pb
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, Values, is_float, item_size

_GIB = 1 << 30
MAX_BYTES = 4 * _GIB
MAX_SAMPLES = 10_000
MAX_RANK = 32
_MEMBERS = 3  # of a sequence or a map
_STRING_BYTES = 64


def generate(
    model: Model, proto: "pb.ModelProto", generation: Generation, blobs: Blobs
) -> tuple[DataSet, ...]:
    """Make `generation.samples` data sets of inputs. The same seed always gives the same bytes."""
    _check_rules(model, generation)
    ports = [port for port in model.inputs if not port.has_default or port.name in generation.inputs]
    flow = Flow(proto)
    flow.input_shapes = sizes.shapes_for(ports, flow, generation)
    count = _count_that_fits(ports, flow.input_shapes, generation)
    recipes = [_recipe(port, flow, generation) for port in ports]
    data_sets = []
    for sample in range(count):
        inputs = {}
        for port, recipe in zip(ports, recipes, strict=True):
            draws = Draws(generation.seed, sample, port.name)
            inputs[port.name] = _value(port.kinds, port, recipe, draws, blobs)
        data_sets.append(DataSet(f"generated_{sample}", inputs))
    return tuple(data_sets)


def further_samples(
    model: Model,
    proto: "pb.ModelProto",
    generation: Generation,
    like: Values,
    names: Collection[str],
    numbers: range,
    blobs: Blobs,
) -> list[Values]:
    """Generate the samples with these numbers, of only the named inputs, in the shapes that `like` has."""
    flow = Flow(proto)
    flow.input_shapes = {name: next(value.tensors(), value).shape for name, value in like.items()}
    ports = [port for port in model.inputs if port.name in names]
    _count_that_fits(ports, flow.input_shapes, Generation(samples=len(numbers), is_count_given=True))
    samples: list[Values] = [{} for _ in numbers]
    for port in ports:
        recipe = _recipe(port, flow, generation)
        for number, inputs in zip(numbers, samples, strict=True):
            draws = Draws(generation.seed, number, port.name)
            inputs[port.name] = _value(port.kinds, port, recipe, draws, blobs)
    return samples


def default_shapes(model: Model, proto: "pb.ModelProto") -> dict[str, Shape]:
    """The shapes that `generate` gives the inputs when it is told nothing."""
    required = [port for port in model.inputs if not port.has_default]
    return sizes.shapes_for(required, Flow(proto), Generation())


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


def _count_that_fits(ports: list[Port], shapes: dict[str, Shape], generation: Generation) -> int:
    """Return how many samples to make: one, where there is no room for two that nobody asked for."""
    byte_sizes = {}
    for port in ports:
        if port.kind == "sparse_tensor" or not port.dtype or len(shapes[port.name]) > MAX_RANK:
            raise InputError(
                f"Cannot generate the input '{port.name}', which is {port.describe()}.",
                "Give the inputs as a file.",
            )
        depth = port.kinds.count("sequence") + port.kinds.count("map")
        elements = _MEMBERS**depth * math.prod(max(size, 1) for size in shapes[port.name])
        element_bytes = _STRING_BYTES if port.dtype == "string" else item_size(port.dtype)
        byte_sizes[port.name] = elements * element_bytes
    samples = generation.samples
    sample_bytes = sum(byte_sizes.values())
    if samples == 2 and not generation.is_count_given and samples * sample_bytes > MAX_BYTES:
        samples = 1
    total = samples * sample_bytes
    if total > MAX_BYTES:
        largest = max(byte_sizes, key=lambda name: byte_sizes[name])
        gibibytes = (total + _GIB - 1) // _GIB
        raise InputError(
            f"The inputs would take {gibibytes:,} GiB, and at most {MAX_BYTES // _GIB} are generated;"
            f" the largest is '{largest}', {list(shapes[largest])}.",
            "Ask for smaller shapes or fewer samples, or give the inputs as a file.",
        )
    return samples


def _recipe(port: Port, flow: Flow, generation: Generation) -> Recipe:
    rule = generation.inputs.get(port.name)
    constraint = constraints.constraint_of(port.name, flow)
    is_free_integer = not is_float(port.dtype) and port.dtype != "bool" and constraint == InputConstraint()
    return Recipe(
        name=port.name,
        dtype=port.dtype,
        shape=flow.input_shapes[port.name],
        constraint=constraint,
        range=rule.range if rule else None,
        decides_indices=is_free_integer and constraints.decides_indices(port.name, flow),
        past=sizes.past_length(flow.input_shapes) or 0,
        length=_sequence_length(flow),
    )


def _sequence_length(flow: Flow) -> int:
    """The first size after the batch that the model leaves open; else the first fixed one; else 0."""
    fixed = []
    for entry in flow.model.graph.input:
        shape = flow.input_shapes.get(entry.name, ())
        for size, dim in zip(shape[1:], entry.type.tensor_type.shape.dim[1:], strict=False):
            if dim.dim_value <= 0:
                return size
            fixed.append(size)
    return fixed[0] if fixed else 0


def _value(kinds: tuple[str, ...], port: Port, recipe: Recipe, draws: Draws, blobs: Blobs) -> Value:
    """Generate tensors inside the containers that `kinds` lists, the outermost first."""
    if not kinds or kinds[0] == "tensor":
        return fill(recipe, draws, blobs)

    def member() -> Value:
        return _value(kinds[1:], port, recipe, draws, blobs)

    if kinds[0] == "optional":
        return member()
    if kinds[0] == "sequence":
        return Value("sequence", items=tuple(member() for _ in range(_MEMBERS)))
    words = sorted(set(recipe.constraint.words or ("a", "b", "c")))
    keys = words[:_MEMBERS] if port.key_dtype == "string" else range(_MEMBERS)
    return arrays.store({key: arrays.load(member(), blobs) for key in keys}, blobs)
