"""Cutting a set of nodes out of a model as a model of its own.

This works on the protobuf messages and not through onnx-ir, whose import takes longer than a whole reduction.
If, Loop and Scan stay whole: the outer tensors that their bodies use count as their inputs.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from onnx_matrix.cases.files import pb_files
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.graph.proto import in_order, nested_nodes, pb, subgraphs
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, DTYPES, Value, Values


@dataclass(frozen=True)
class ShapeMode:
    """How the tensors at a cut are declared, which decides what an optimizer can know."""

    dynamic: Mapping[int, str] | None = None
    """Sizes to declare by name. None fixes every shape, and makes what follows from shapes constant."""


def _reads(node: "pb.NodeProto") -> list[str]:
    names = [name for name in node.input if name]
    for body in subgraphs(node):
        own = {entry.name for entries in (body.input, body.initializer) for entry in entries}
        own |= {name for inner in body.node for name in inner.output}
        used = [
            *(name for inner in body.node for name in _reads(inner)),
            *(entry.name for entry in body.output),
        ]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


class Graph:
    """A model's nodes, numbered in topological order."""

    def __init__(self, model: "pb.ModelProto") -> None:
        self.model = model
        listed = list(model.graph.node)
        self.nodes = list(in_order(listed))
        self._positions = {tuple(node.output): position for position, node in enumerate(listed)}
        self.reads = [_reads(node) for node in self.nodes]
        self.producer = {
            name: number for number, node in enumerate(self.nodes) for name in node.output if name
        }
        self.parents = [
            {self.producer[name] for name in names if name in self.producer} for names in self.reads
        ]
        self._weights = {tensor.name: tensor for tensor in model.graph.initializer}
        self._sparse = {sparse.values.name: sparse for sparse in model.graph.sparse_initializer}
        self._inputs = {entry.name: entry for entry in model.graph.input}
        self._outputs = {entry.name: entry for entry in model.graph.output}
        self._used = {*self._outputs, *(name for names in self.reads for name in names)}
        self._constant = self._determined(by_shapes=False)
        self._constant_given_shapes = self._determined(by_shapes=True)

    def _determined(self, by_shapes: bool) -> set[str]:
        known = {*self._weights, *self._sparse}
        for node, names in zip(self.nodes, self.reads, strict=True):
            is_shape = by_shapes and node.op_type in ("Shape", "Size")
            if is_shape or (known.issuperset(names) and not node.op_type.startswith("Random")):
                known.update(node.output)
        return known

    def ancestors(self, tensors: Iterable[str], stop: Collection[str] = ()) -> frozenset[int]:
        """The nodes that compute these tensors, from the model's inputs or from the tensors in `stop`."""
        found: set[int] = set()
        waiting = list(tensors)
        while waiting:
            number = self.producer.get(waiting.pop())
            if number is not None and number not in found:
                found.add(number)
                waiting += [name for name in self.reads[number] if name not in stop]
        return frozenset(found)

    def cuts(self, nodes: Collection[int]) -> list[str]:
        """Tensors that these nodes read and other nodes make."""
        names = (name for number in sorted(nodes) for name in self.reads[number])
        return [
            name
            for name in dict.fromkeys(names)
            if name in self.producer and self.producer[name] not in nodes
        ]

    def ends(self, nodes: Collection[int], every: bool = False) -> list[str]:
        """What these nodes give out. A tensor that they pass among themselves stays hidden unless `every`."""
        inner = set() if every else {name for number in nodes for name in self.reads[number]}
        made = (name for number in sorted(nodes) for name in self.nodes[number].output)
        return [name for name in made if name in self._outputs or (name in self._used and name not in inner)]

    def describe(self, nodes: Collection[int]) -> tuple[Node, ...]:
        return tuple(
            Node(
                node.name,
                node.op_type,
                self._positions[tuple(node.output)],
                tuple(names),
                tuple(filter(None, node.output)),
            )
            for node, names in ((self.nodes[number], self.reads[number]) for number in sorted(nodes))
        )

    def extract(
        self,
        nodes: Collection[int],
        outputs: Iterable[str],
        known: Values,
        shape_mode: ShapeMode,
        blobs: Blobs,
    ) -> tuple["pb.ModelProto", Values]:
        """The model and its inputs. `known` has the real tensors; the outputs are left for `declare`."""
        part = pb.ModelProto(ir_version=self.model.ir_version, opset_import=self.model.opset_import)
        part.graph.name = self.model.graph.name or "reduced"
        part.graph.node.extend(self.nodes[number] for number in sorted(nodes))
        part.functions.extend(self._functions(part.graph.node))
        constant = self._constant_given_shapes if shape_mode.dynamic is None else self._constant
        feeds: Values = {}
        for name in dict.fromkeys(name for number in sorted(nodes) for name in self.reads[number]):
            if self.producer.get(name, -1) in nodes:
                continue
            if name in self._inputs:
                part.graph.input.append(self._inputs[name])
                feeds.update({name: known[name]} if name in known else {})
            if name in self._weights:
                part.graph.initializer.append(self._weights[name])
            elif name in self._sparse:
                part.graph.sparse_initializer.append(self._sparse[name])
            elif name in self.producer:
                value = known[name]
                is_weight = name in constant and value.kind == "tensor"
                if is_weight:
                    part.graph.initializer.append(pb_files.to_tensor(name, value, blobs))
                else:
                    feeds[name] = value
                if not is_weight or part.ir_version < 4:  # until then, initializers were inputs too
                    _set_type(part.graph.input.add(name=name).type, value, shape_mode.dynamic or {})
        for name in outputs:
            part.graph.output.append(self._outputs.get(name) or pb.ValueInfoProto(name=name))
        inner = {name for node in part.graph.node for name in node.output} - {
            o.name for o in part.graph.output
        }
        part.graph.value_info.extend(entry for entry in self.model.graph.value_info if entry.name in inner)
        return part, feeds

    def _functions(self, nodes: Iterable["pb.NodeProto"]) -> list["pb.FunctionProto"]:
        called: set[tuple[str, str]] = set()
        waiting = list(nodes) if self.model.functions else []
        while waiting:
            for node in nested_nodes(waiting.pop()):
                if (key := (node.domain, node.op_type)) not in called:
                    called.add(key)
                    waiting += [
                        inner for f in self.model.functions if (f.domain, f.name) == key for inner in f.node
                    ]
        return [function for function in self.model.functions if (function.domain, function.name) in called]


def declare(part: "pb.ModelProto", outputs: Values) -> None:
    """Give the outputs the types that a run showed. Sizes stay open, so that a wrong one can show."""
    for entry in part.graph.output:
        if not entry.HasField("type"):
            _set_type(entry.type, outputs[entry.name], None)


def fit(part: "pb.ModelProto", to: Iterable["pb.ValueInfoProto"]) -> None:
    """Make a part take and give these element types, by casting just inside its edges."""
    graph = part.graph
    wanted = {entry.name: entry.type.tensor_type.elem_type for entry in to}
    weights = {tensor.name for tensor in graph.initializer}
    before: list[pb.NodeProto] = []
    after: list[pb.NodeProto] = []
    for entries, casts in ((graph.input, before), (graph.output, after)):
        for entry in entries:
            kind = entry.type.tensor_type
            if entry.name in weights or wanted.get(entry.name, kind.elem_type) == kind.elem_type:
                continue
            inner = f"{entry.name} as {DTYPES[kind.elem_type]}"
            for node in (nested for outer in graph.node for nested in nested_nodes(outer)):
                for names in (node.input, node.output):
                    names[:] = [inner if name == entry.name else name for name in names]
            source, result = (entry.name, inner) if casts is before else (inner, entry.name)
            number = kind.elem_type if casts is before else wanted[entry.name]
            attribute = pb.AttributeProto(name="to", type=pb.AttributeProto.INT, i=number)
            casts.append(pb.NodeProto(op_type="Cast", input=[source], output=[result], attribute=[attribute]))
            kind.elem_type = wanted[entry.name]
    for node in before:
        graph.node.insert(0, node)
    graph.node.extend(after)


def share_inputs(part: "pb.ModelProto", other: "pb.ModelProto") -> None:
    """Declare in a part the inputs that only the other reads, so that one set of inputs serves both."""
    taken = {entry.name for entries in (part.graph.input, other.graph.initializer) for entry in entries}
    taken |= {name for node in part.graph.node for name in node.output}
    part.graph.input.extend(entry for entry in other.graph.input if entry.name not in taken)


def _set_type(kind: "pb.TypeProto", value: Value, named: Mapping[int, str] | None) -> None:
    """With `named`, sizes are fixed unless it names them; without, all are open."""
    first = next(value.tensors(), Value(dtype="float32"))
    if value.kind == "tensor":
        kind.tensor_type.elem_type = DTYPE_NUMBERS[value.dtype]
        kind.tensor_type.shape.SetInParent()
        for size in value.shape:
            dim = kind.tensor_type.shape.dim.add()
            if named is not None and size in named:
                dim.dim_param = named[size]
            elif named is not None:
                dim.dim_value = size
    elif value.kind == "map":
        kind.map_type.key_type = DTYPE_NUMBERS[first.dtype]
        kind.map_type.value_type.tensor_type.elem_type = DTYPE_NUMBERS[value.items[-1].dtype]
    elif value.kind == "sequence" and value.items and value.items[0].kind == "map":
        _set_type(kind.sequence_type.elem_type, value.items[0], named)
    else:
        inner = kind.sequence_type if value.kind == "sequence" else kind.optional_type
        inner.elem_type.tensor_type.elem_type = DTYPE_NUMBERS[first.dtype]
