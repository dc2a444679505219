"""A model's inputs, outputs and random nodes as plain records. Importing this loads no protobuf."""

from typing import TYPE_CHECKING

from onnx_matrix.record import Record
from onnx_matrix.values import DTYPES

if TYPE_CHECKING:
    from onnx_matrix.graph.proto import pb


class Floor(Record):
    """The absolute error that a float32 value may have, however near to zero it is."""

    anywhere: float = 0.0
    negative: float = 0.0
    """For a value that is not above zero. It is at least `anywhere`."""


NO_FLOOR = Floor()


class Port(Record):
    """One input or output of a model, as the graph declares it."""

    name: str
    kind: str = "tensor"
    """tensor, sequence, map, optional or sparse_tensor."""
    dtype: str = ""
    """Of the tensor, or of the tensors inside."""
    shape: tuple[int | str | None, ...] | None = None
    has_default: bool = False
    """An input that is also an initializer, and so need not be fed."""
    precision: str = ""
    """For an output, the narrowest float type that it is computed through."""
    random: bool = False
    quantised: bool = False
    inner: tuple[str, ...] = ()
    """The containers between `kind` and the tensors: ("map",) for a sequence of maps."""
    key_dtype: str = ""
    """Of a map's keys."""
    floor: Floor = NO_FLOOR
    longest_sum: int = 0
    """For an output that is computed through float16, the most terms that one product adds up."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """`kind` and then `inner`: ("sequence", "map") for a sequence of maps."""
        return (self.kind, *self.inner)

    def describe(self) -> str:
        if self.shape is None:
            dims = "..."
        else:
            dims = ", ".join("?" if dim is None else str(dim) for dim in self.shape)
        tensor = f"{self.dtype}[{dims}]"
        return tensor if self.kind == "tensor" else " of ".join((*self.kinds, tensor))


class RandomNode(Record):
    """A node that draws random numbers from a known seed."""

    kind: str
    """Its operator, without `Like`."""
    seed: float
    name: str = ""
    """Its output, where the model has several nodes of this kind."""
    may_be_double: bool = False
    draws_few: bool = False


def port_of(entry: "pb.ValueInfoProto", has_default: bool = False) -> Port:
    """The port that a graph's input, output or value_info declares."""
    declared = entry.type
    containers = []
    key_dtype = ""
    while (which := declared.WhichOneof("value")) in ("sequence_type", "optional_type", "map_type"):
        containers.append(which.removesuffix("_type"))
        if which == "map_type":
            key_dtype = DTYPES.get(declared.map_type.key_type, key_dtype)
            declared = declared.map_type.value_type
        else:
            declared = getattr(declared, which).elem_type
    tensor = declared.tensor_type
    return Port(
        name=entry.name,
        kind=(entry.type.WhichOneof("value") or "tensor_type").removesuffix("_type"),
        dtype=DTYPES.get(tensor.elem_type, ""),
        shape=tuple(map(_size_or_name, tensor.shape.dim)) if tensor.HasField("shape") else None,
        has_default=has_default,
        inner=tuple(containers[1:]),
        key_dtype=key_dtype,
    )


def _size_or_name(dim: "pb.TensorShapeProto.Dimension") -> int | str | None:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return dim.dim_param or None
