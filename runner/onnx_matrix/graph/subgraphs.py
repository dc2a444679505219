"""Cutting a set of nodes out of a model as a model of its own.

This works on the protobuf messages and not through onnx-ir, whose import takes longer than a whole reduction.
An If, a Loop or a Scan is one node here: the outer tensors that its bodies use count as its inputs.
"""

from collections.abc import Collection, Iterable, Mapping

from onnx_matrix.graph import checks
from onnx_matrix.graph.index import NodeIndex, in_order
from onnx_matrix.graph.proto import nested_nodes, pb
from onnx_matrix.graph.tensors import to_tensor
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, DTYPES, Value, Values

# Before this IR version, every initializer had to be an input too.
_IR_WITH_PLAIN_WEIGHTS = 4


class ShapeMode(Record):
    """How the tensors at a cut are declared, which decides what an optimizer can know."""

    dynamic: Mapping[int, str] | None = None
    """Sizes to declare by name. None fixes every shape, and makes what follows from shapes constant."""


class Graph(NodeIndex):
    """A model's nodes, numbered in topological order, from which submodels are cut."""

    def __init__(self, model: "pb.ModelProto") -> None:
        listed = list(model.graph.node)
        super().__init__(in_order(listed))
        self.model = model
        self._positions = {tuple(node.output): position for position, node in enumerate(listed)}
        self._weights = {tensor.name: tensor for tensor in model.graph.initializer}
        self._sparse = {sparse.values.name: sparse for sparse in model.graph.sparse_initializer}
        self._inputs = {entry.name: entry for entry in model.graph.input}
        self._outputs = {entry.name: entry for entry in model.graph.output}
        self._used = set(self._outputs).union(*self.reads)
        self._constant = self._constant_tensors(shapes_are_fixed=False)
        self._constant_given_shapes = self._constant_tensors(shapes_are_fixed=True)

    def _constant_tensors(self, shapes_are_fixed: bool) -> set[str]:
        """The weights, and the tensors that follow from weights alone or from fixed shapes."""
        constant = {*self._weights, *self._sparse}
        for node, names in zip(self.nodes, self.reads, strict=True):
            is_fixed_shape = shapes_are_fixed and node.op_type in ("Shape", "Size")
            can_be_folded = constant.issuperset(names) and not node.op_type.startswith("Random")
            if is_fixed_shape or can_be_folded:
                constant.update(node.output)
        return constant

    def position_in_model(self, number: int) -> int:
        """A node's place in the model's own list of nodes, which need not be sorted."""
        return self._positions[tuple(self.nodes[number].output)]

    def cuts(self, nodes: Collection[int]) -> list[str]:
        """The tensors that these nodes read and other nodes produce."""
        return [name for name in self._read_from_outside(nodes) if name in self.producer]

    def ends(self, nodes: Collection[int], every: bool = False) -> list[str]:
        """The tensors that these nodes give out; with `every`, also those that pass among them."""
        hidden = set() if every else set(self._read_by(nodes))
        ends = []
        for number in sorted(nodes):
            for name in self.nodes[number].output:
                if name in self._outputs or (name in self._used and name not in hidden):
                    ends.append(name)
        return ends

    def extract(
        self,
        nodes: Collection[int],
        outputs: Iterable[str],
        known: Values,
        shape_mode: ShapeMode,
        blobs: Blobs,
    ) -> tuple["pb.ModelProto", Values]:
        """Make a model of `nodes`, and return it with its inputs, which are taken from `known`.

        An output that the whole model does not have gets no type until `declare` is called.
        """
        submodel = pb.ModelProto(ir_version=self.model.ir_version, opset_import=self.model.opset_import)
        graph = submodel.graph
        graph.name = self.model.graph.name or "reduced"
        graph.node.extend(self.nodes[number] for number in sorted(nodes))
        submodel.functions.extend(self._functions_called_by(graph.node))
        outputs = list(outputs)
        passed_through = [name for name in outputs if name not in self.producer]
        needed = list(dict.fromkeys([*self._read_from_outside(nodes), *passed_through]))
        feeds = self._add_inputs(graph, needed, known, shape_mode, blobs)
        for name in outputs:
            graph.output.append(self._outputs.get(name) or pb.ValueInfoProto(name=name))
        inner = {name for node in graph.node for name in node.output}
        inner -= {entry.name for entry in graph.output}
        graph.value_info.extend(entry for entry in self.model.graph.value_info if entry.name in inner)
        return submodel, feeds

    def _add_inputs(
        self, graph: "pb.GraphProto", names: list[str], known: Values, shape_mode: ShapeMode, blobs: Blobs
    ) -> Values:
        """Add each of these tensors to `graph` as an input or a weight. Returns the values to feed."""
        constant = self._constant_given_shapes if shape_mode.dynamic is None else self._constant
        feeds: Values = {}
        for name in names:
            if name in self._inputs:
                graph.input.append(self._inputs[name])
                if name in known:
                    feeds[name] = known[name]
            if name in self._weights:
                graph.initializer.append(self._weights[name])
            elif name in self._sparse:
                graph.sparse_initializer.append(self._sparse[name])
            elif name in self.producer:
                value = known[name]
                is_weight = name in constant and value.kind == "tensor"
                if is_weight:
                    graph.initializer.append(to_tensor(name, value, blobs))
                else:
                    feeds[name] = value
                if not is_weight or self.model.ir_version < _IR_WITH_PLAIN_WEIGHTS:
                    _set_type(graph.input.add(name=name).type, value, shape_mode.dynamic or {})
        return feeds

    def _read_by(self, nodes: Collection[int]) -> list[str]:
        names = []
        for number in sorted(nodes):
            names += self.reads[number]
        return list(dict.fromkeys(names))

    def _read_from_outside(self, nodes: Collection[int]) -> list[str]:
        return [name for name in self._read_by(nodes) if self.producer.get(name) not in nodes]

    def _functions_called_by(self, nodes: Iterable["pb.NodeProto"]) -> list["pb.FunctionProto"]:
        """The model's functions that these nodes call, directly or through another."""
        if not self.model.functions:
            return []
        called: set[tuple[str, str]] = set()
        waiting = list(nodes)
        while waiting:
            for node in nested_nodes(waiting.pop()):
                operator = (node.domain, node.op_type)
                if operator in called:
                    continue
                called.add(operator)
                for function in self.model.functions:
                    if (function.domain, function.name) == operator:
                        waiting += function.node
        return [function for function in self.model.functions if (function.domain, function.name) in called]


def declare(submodel: "pb.ModelProto", outputs: Values) -> None:
    """Give the outputs the types that a run showed. Sizes stay open, so that a wrong one can show."""
    for entry in submodel.graph.output:
        if not entry.HasField("type"):
            _set_type(entry.type, outputs[entry.name], None)


def declare_by_inference(submodel: "pb.ModelProto") -> None:
    """Give the outputs the types that shape inference finds, for a submodel that nothing runs."""
    inferred = checks.with_inferred_types(checks.without_large_weights(submodel)).graph
    types = {entry.name: entry.type for entry in (*inferred.output, *inferred.value_info)}
    for entry in submodel.graph.output:
        if not entry.HasField("type") and types[entry.name].WhichOneof("value"):
            entry.type.CopyFrom(types[entry.name])


def add_input(submodel: "pb.ModelProto", name: str, value: Value) -> None:
    """Declare an input of the value's type and shape."""
    _set_type(submodel.graph.input.add(name=name).type, value, {})


def fit(submodel: "pb.ModelProto", to: Iterable["pb.ValueInfoProto"]) -> None:
    """Make a submodel take and give these element types, by casting just inside its edges."""
    graph = submodel.graph
    wanted = {entry.name: entry.type.tensor_type.elem_type for entry in to}
    for tensor in graph.initializer:
        wanted.pop(tensor.name, None)

    def needs_cast(entry: "pb.ValueInfoProto") -> bool:
        return entry.name in wanted and wanted[entry.name] != entry.type.tensor_type.elem_type

    input_casts = []
    for entry in filter(needs_cast, graph.input):
        input_casts.append(_cast_node(entry.name, _rename_inside(graph, entry), entry))
        entry.type.tensor_type.elem_type = wanted[entry.name]
    output_casts = []
    for entry in filter(needs_cast, graph.output):
        inner_name = _rename_inside(graph, entry)
        entry.type.tensor_type.elem_type = wanted[entry.name]
        output_casts.append(_cast_node(inner_name, entry.name, entry))
    for node in input_casts:
        graph.node.insert(0, node)
    graph.node.extend(output_casts)


def _rename_inside(graph: "pb.GraphProto", entry: "pb.ValueInfoProto") -> str:
    """Have the graph's nodes use a new name for one of its inputs or outputs, and return that name."""
    new_name = f"{entry.name} as {DTYPES[entry.type.tensor_type.elem_type]}"
    for outer in graph.node:
        for node in nested_nodes(outer):
            for names in (node.input, node.output):
                names[:] = [new_name if name == entry.name else name for name in names]
    return new_name


def _cast_node(source: str, result: str, like: "pb.ValueInfoProto") -> "pb.NodeProto":
    to = pb.AttributeProto(name="to", type=pb.AttributeProto.INT, i=like.type.tensor_type.elem_type)
    return pb.NodeProto(op_type="Cast", input=[source], output=[result], attribute=[to])


def share_inputs(submodel: "pb.ModelProto", other: "pb.ModelProto") -> None:
    """Declare in a submodel the inputs that only the other reads, so that one set of inputs serves both."""
    taken = {entry.name for entry in submodel.graph.input}
    taken.update(tensor.name for tensor in other.graph.initializer)
    for node in submodel.graph.node:
        taken.update(node.output)
    submodel.graph.input.extend(entry for entry in other.graph.input if entry.name not in taken)


def _set_type(declared: "pb.TypeProto", value: Value, named_sizes: Mapping[int, str] | None) -> None:
    """Declare the type of `value`. Each size is fixed unless `named_sizes` names it; None leaves all open."""
    first = next(value.tensors(), Value(dtype="float32"))
    if value.kind == "tensor":
        declared.tensor_type.elem_type = DTYPE_NUMBERS[value.dtype]
        declared.tensor_type.shape.SetInParent()
        for size in value.shape:
            dim = declared.tensor_type.shape.dim.add()
            if named_sizes is None:
                continue
            if size in named_sizes:
                dim.dim_param = named_sizes[size]
            else:
                dim.dim_value = size
    elif value.kind == "map":
        declared.map_type.key_type = DTYPE_NUMBERS[first.dtype]
        declared.map_type.value_type.tensor_type.elem_type = DTYPE_NUMBERS[value.items[-1].dtype]
    elif value.kind == "sequence" and value.items and value.items[0].kind == "map":
        _set_type(declared.sequence_type.elem_type, value.items[0], named_sizes)
    else:
        container = declared.sequence_type if value.kind == "sequence" else declared.optional_type
        container.elem_type.tensor_type.elem_type = DTYPE_NUMBERS[first.dtype]
