"""What each output is computed through: which precision, and whether chance or quantisation.

A mark too many loosens a limit or leaves an output unchecked; a mark too few raises a false alarm.
So marks follow the data exactly, also through subgraphs and functions.
"""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace

from msgspec import field

from onnx_matrix.graph.index import in_order
from onnx_matrix.graph.marks import (
    UNKNOWN,
    Attributes,
    TensorTraits,
    condition_marks,
    constant_traits,
    merge,
    narrowest_precision,
    real_type,
    result_traits,
)
from onnx_matrix.graph.ports import Port, port_of
from onnx_matrix.graph.proto import bodies_of, pb, weights
from onnx_matrix.record import Record

_MAX_CALL_DEPTH = 32

_Scope = MutableMapping[str, TensorTraits]


def output_ports(model: "pb.ModelProto", fed_zero: Mapping[str, bool] | None = None) -> tuple[Port, ...]:
    """The model's outputs, with `precision`, `random` and `quantised` filled in.

    `fed_zero` names the inputs that are fed, and says of each whether it is zero.
    """
    graph = model.graph
    fed_zero = fed_zero or {}
    defaults = weights(graph)
    inputs = {}
    for port in map(port_of, graph.input):
        if port.name in fed_zero or port.name not in defaults:
            inputs[port.name] = TensorTraits(port.dtype, frozenset({"fed"}), fed_zero.get(port.name, False))
    functions = {(entry.domain, entry.name, entry.overload): entry for entry in model.functions}
    results = _Walker(functions).walk_graph(graph, inputs, {}, {})
    return tuple(map(_with_traits, map(port_of, graph.output), results))


def _with_traits(port: Port, traits: TensorTraits) -> Port:
    return replace(
        port,
        precision=narrowest_precision({*traits.marks, real_type(port.dtype)}),
        random="random" in traits.marks,
        quantised="quantised" in traits.marks,
    )


class _Walker(Record):
    """Follows traits from inputs to outputs. `bound` is always the attributes of the enclosing function."""

    functions: Mapping[tuple[str, str, str], "pb.FunctionProto"]
    depth: int = 0
    calls: dict[object, list[TensorTraits]] = field(default_factory=dict)
    """The results of the function calls that have been walked."""

    def walk_graph(
        self, graph: "pb.GraphProto", inputs: _Scope, outer: _Scope, bound: Attributes
    ) -> list[TensorTraits]:
        """The traits of a graph's outputs."""
        own = {name: constant_traits(tensor) for name, tensor in weights(graph).items()}
        own.update(inputs)
        scope = ChainMap(own, outer) if outer else own
        self._walk_nodes(graph.node, scope, bound)
        return [scope.get(entry.name, UNKNOWN) for entry in graph.output]

    def _walk_nodes(self, nodes: Sequence["pb.NodeProto"], scope: _Scope, bound: Attributes) -> None:
        """Add the traits of the nodes' outputs to `scope`."""
        for node in in_order(nodes):
            operands = [scope.get(name, UNKNOWN) for name in node.input]
            attributes = _attributes_of(node, bound)
            if function := self.functions.get((node.domain, node.op_type, node.overload)):
                results = self._walk_call(function, operands, attributes)
            elif bodies := list(bodies_of(node)):
                results = self._walk_bodies(node, bodies, operands, scope, bound)
            else:
                results = [result_traits(node, operands, attributes)] * len(node.output)
            for name, result in zip(node.output, results, strict=False):
                if name:
                    scope[name] = result

    def _walk_call(
        self, function: "pb.FunctionProto", operands: list[TensorTraits], attributes: Attributes
    ) -> list[TensorTraits]:
        serialised = tuple((name, entry.SerializeToString()) for name, entry in attributes.items())
        key = (function.domain, function.name, function.overload, tuple(operands), serialised)
        if key not in self.calls:
            self.calls[key] = [merge(operands)] * len(function.output)  # what a recursive call gets
            if self.depth < _MAX_CALL_DEPTH:
                scope = dict(zip(function.input, operands, strict=False))
                bound = {entry.name: entry for entry in function.attribute_proto}
                bound.update(attributes)
                replace(self, depth=self.depth + 1)._walk_nodes(function.node, scope, bound)
                self.calls[key] = [scope.get(name, UNKNOWN) for name in function.output]
        return self.calls[key]

    def _walk_bodies(
        self,
        node: "pb.NodeProto",
        bodies: list["pb.GraphProto"],
        operands: list[TensorTraits],
        scope: _Scope,
        bound: Attributes,
    ) -> list[TensorTraits]:
        if node.op_type == "If":
            branches = [self.walk_graph(body, {}, scope, bound) for body in bodies]
            return [merge(choices, condition_marks(operands)) for choices in zip(*branches, strict=False)]
        input_names = [entry.name for entry in bodies[0].input]
        if node.op_type in ("Loop", "Scan", "SequenceMap") and len(input_names) == len(operands):
            return self._walk_loop(node, bodies[0], operands, scope, bound)
        # Of any other operator, assume that everything reaches everything.
        inputs = dict.fromkeys(input_names, merge(operands))
        results = [result_traits(node, operands, {})]
        for body in bodies:
            results += self.walk_graph(body, inputs, scope, bound)
        return [TensorTraits("", merge(results).marks)] * len(node.output)

    def _walk_loop(
        self,
        node: "pb.NodeProto",
        body: "pb.GraphProto",
        operands: list[TensorTraits],
        scope: _Scope,
        bound: Attributes,
    ) -> list[TensorTraits]:
        """Walk the body again and again, until the values that it carries gain no more marks."""
        input_names = [entry.name for entry in body.input]
        carried = _carried_positions(node)
        state = [replace(operand, zero=False) for operand in operands]
        while True:
            results = self.walk_graph(body, dict(zip(input_names, state, strict=True)), scope, bound)
            before = list(state)
            for position, result in zip(carried, results, strict=False):
                state[position] = replace(state[position], marks=state[position].marks | result.marks)
            if state == before:
                break
        outputs = [state[position] for position in carried] + results[len(carried) :]
        conditions = []
        if node.op_type == "Loop":
            conditions = state[:2]  # the trip count and the condition
            outputs = outputs[1:]  # the condition is carried, but is no output of the node
        return [merge([output], condition_marks(conditions)) for output in outputs]


def _carried_positions(loop: "pb.NodeProto") -> range:
    """The operands that the body's first results replace in the next round."""
    if loop.op_type == "SequenceMap":
        return range(0)
    if loop.op_type == "Loop":
        return range(1, len(loop.input))  # all but the trip count
    scanned = next((entry.i for entry in loop.attribute if entry.name == "num_scan_inputs"), 0)
    return range(len(loop.input) - scanned)


def _attributes_of(node: "pb.NodeProto", bound: Attributes) -> Attributes:
    """A node's attributes by name, with each reference to its function's attributes resolved."""
    attributes = {}
    for entry in node.attribute:
        if not entry.ref_attr_name:
            attributes[entry.name] = entry
        elif entry.ref_attr_name in bound:
            attributes[entry.name] = bound[entry.ref_attr_name]
    return attributes
