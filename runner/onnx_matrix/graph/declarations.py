"""What a model declares of its tensors' types and shapes, set beside what they really are."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from onnx_matrix.graph import checks
from onnx_matrix.graph.ports import Port, port_of
from onnx_matrix.graph.proto import all_graphs, pb, weights
from onnx_matrix.values import DTYPE_NUMBERS, Values

T = TypeVar("T")
# A graph's place in `all_graphs`, and the name of one of its tensors.
Place = tuple[int, str]
# What is known of the tensors on one data set. A size that is not a number is unknown.
Facts = dict[Place, Port]
MAIN_GRAPH = 0


def undeclared(model: "pb.ModelProto") -> "pb.ModelProto":
    """Return a copy that declares nothing of what it computes, and names no dimension of its inputs."""
    copy = pb.ModelProto()
    copy.CopyFrom(model)
    for graph in all_graphs(copy):
        del graph.value_info[:]
        for entry in graph.output:
            entry.ClearField("type")
    defaults = weights(copy.graph)
    for entry in filter(_is_tensor, copy.graph.input):
        declared = entry.type.tensor_type
        if entry.name in defaults:
            declared.elem_type = defaults[entry.name].data_type
            declared.ClearField("shape")
        else:
            for dim in declared.shape.dim:
                dim.ClearField("dim_param")
    return copy


def with_shapes_of(bare: "pb.ModelProto", inputs: Values) -> "pb.ModelProto":
    """Return a copy of an `undeclared` model, for shape inference, whose inputs have these values' shapes."""
    copy = pb.ModelProto()
    copy.CopyFrom(checks.without_large_weights(bare))
    for position in reversed(range(len(copy.graph.initializer))):
        if copy.graph.initializer[position].name in inputs:
            del copy.graph.initializer[position]
    shapes = {name: tuple(tensor.dims) for name, tensor in weights(bare.graph).items()}
    shapes |= {name: value.shape for name, value in inputs.items()}
    for entry in filter(_is_tensor, copy.graph.input):
        if entry.name in shapes:
            _set_shape(entry, shapes[entry.name])
    return copy


def inferred_facts(model: "pb.ModelProto") -> Facts:
    """Return what ONNX's shape inference finds in a model from `with_shapes_of`."""
    inferred = checks.with_inferred_types(model)
    facts = {}
    for place, entry in _declarations(inferred):
        facts[place] = port_of(entry)
    for name, tensor in weights(inferred.graph).items():
        entry = pb.ValueInfoProto(name=name)
        entry.type.tensor_type.elem_type = tensor.data_type
        _set_shape(entry, tensor.dims)
        facts[MAIN_GRAPH, name] = port_of(entry)
    return facts


def agreed_facts(sources: Sequence[Facts]) -> Facts:
    """Return each type and size that some source knows and none denies."""
    facts = {}
    for place in set().union(*sources):
        ports = [source[place] for source in sources if place in source]
        dtype = _only(port.dtype for port in ports if port.dtype)
        shapes = [port.shape for port in ports if port.shape is not None]
        shape = None
        if _only(map(len, shapes)) is not None:
            shape = tuple(_agreed_size(sizes) for sizes in zip(*shapes, strict=True))
        facts[place] = Port(place[1], dtype=dtype or "", shape=shape)
    return facts


def correct(model: "pb.ModelProto", data_sets: Sequence[Facts]) -> list[str]:
    """Make the model's untrue declarations true, and return a clause on each. All others stay as they are."""
    clauses = []
    names = _DimensionNames()
    for place, entry in _declarations(model):
        declared = port_of(entry)
        real = [facts.get(place, Port(entry.name)) for facts in data_sets]
        if denial := next((port for port in real if _denies(port, declared)), None):
            clauses.append(f"'{entry.name}' is declared {declared.describe()} and is {denial.describe()}")
            _redeclare(entry, real)
        clauses += names.separate(entry, real)
    return list(dict.fromkeys(clauses))


class _DimensionNames:
    """Remembers, for each name, the first tensor that bears it and its size there in each data set."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, list[int | None]]] = {}

    def separate(self, entry: "pb.ValueInfoProto", real: Sequence[Port]) -> list[str]:
        """Rename each dimension whose name has another size elsewhere, and return a clause on each."""
        clauses = []
        for axis, dim in enumerate(entry.type.tensor_type.shape.dim):
            sizes = [_size_at(port, axis) for port in real]
            if not dim.dim_param or set(sizes) == {None}:
                continue
            name = dim.dim_param
            owner, first_sizes = self._first.setdefault(name, (entry.name, sizes))
            for first, size in zip(first_sizes, sizes, strict=True):
                if None not in (first, size) and first != size:
                    clauses.append(
                        f"the dimension '{name}' is {first} in '{owner}' and {size} in '{entry.name}'"
                    )
                    dim.dim_param = f"{name} as {sizes}"
                    break
        return clauses


def _declarations(model: "pb.ModelProto") -> Iterator[tuple[Place, "pb.ValueInfoProto"]]:
    for number, graph in enumerate(all_graphs(model)):
        for entry in filter(_is_tensor, (*graph.input, *graph.value_info, *graph.output)):
            yield (number, entry.name), entry


def _is_tensor(entry: "pb.ValueInfoProto") -> bool:
    return entry.type.HasField("tensor_type")


def _denies(real: Port, declared: Port) -> bool:
    """Whether a tensor has another type, rank or fixed size than is declared."""
    if real.dtype and declared.dtype and real.dtype != declared.dtype:
        return True
    if real.shape is None or declared.shape is None:
        return False
    if len(real.shape) != len(declared.shape):
        return True
    pairs = zip(real.shape, declared.shape, strict=True)
    return any(isinstance(size, int) and isinstance(dim, int) and size != dim for size, dim in pairs)


def _redeclare(entry: "pb.ValueInfoProto", real: Sequence[Port]) -> None:
    """Put the real type and sizes in place of untrue ones. What varies among the data sets is left open."""
    declared = entry.type.tensor_type
    if dtype := _only(port.dtype for port in real if port.dtype):
        declared.elem_type = DTYPE_NUMBERS[dtype]
    ranks = {len(port.shape) for port in real if port.shape is not None}
    if not ranks or not declared.HasField("shape"):
        return
    if len(ranks) > 1:
        declared.ClearField("shape")
        return
    (rank,) = ranks
    has_other_rank = rank != len(declared.shape.dim)
    if has_other_rank:
        _set_shape(entry, [None] * rank)
    for axis, dim in enumerate(declared.shape.dim):
        sizes = {_size_at(port, axis) for port in real} - {None}
        if sizes and (has_other_rank or dim.HasField("dim_value")):
            dim.Clear()
            if (size := _only(sizes)) is not None:
                dim.dim_value = size


def _set_shape(entry: "pb.ValueInfoProto", sizes: Iterable[int | None]) -> None:
    dims = [pb.TensorShapeProto.Dimension(dim_value=size) for size in sizes]
    entry.type.tensor_type.shape.CopyFrom(pb.TensorShapeProto(dim=dims))


def _size_at(port: Port, axis: int) -> int | None:
    return _agreed_size((port.shape or ())[axis : axis + 1])


def _agreed_size(sizes: Iterable[int | str | None]) -> int | None:
    return _only(size for size in sizes if isinstance(size, int))


def _only(values: Iterable[T]) -> T | None:
    """Return the value that all are equal to, or None if there are none or they differ."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
