"""Which node produces each value, and which nodes consume it."""

import graphlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from onnx_matrix.graph.proto import bodies_of, pb


class NodeIndex:
    """The edges among a list of nodes. A node's number is its place in that list."""

    def __init__(self, nodes: Iterable["pb.NodeProto"]) -> None:
        self.nodes = list(nodes)
        self.producer: dict[str, int] = {}
        """The number of the node that produces each value."""
        for number, node in enumerate(self.nodes):
            for name in node.output:
                if name:
                    self.producer[name] = number

    @cached_property
    def consumers(self) -> defaultdict[str, list[tuple["pb.NodeProto", int]]]:
        """For each value, the nodes that have it as an operand, each with the operand's position."""
        consumers = defaultdict(list)
        for node in self.nodes:
            for position, name in enumerate(node.input):
                consumers[name].append((node, position))
        return consumers

    @cached_property
    def reads(self) -> list[list[str]]:
        """For each node, its operands and the outer values that its bodies use."""
        return [_names_read_by(node) for node in self.nodes]

    @cached_property
    def parents(self) -> list[set[int]]:
        """For each node, the nodes that produce what it reads."""
        parents = []
        for names in self.reads:
            parents.append({self.producer[name] for name in names if name in self.producer})
        return parents

    def ancestors(self, tensors: Iterable[str], stop: Collection[str] = ()) -> frozenset[int]:
        """The nodes that compute these tensors, from the model's inputs or from the tensors in `stop`."""
        ancestors: set[int] = set()
        waiting = list(tensors)
        while waiting:
            number = self.producer.get(waiting.pop())
            if number is not None and number not in ancestors:
                ancestors.add(number)
                waiting += [name for name in self.reads[number] if name not in stop]
        return frozenset(ancestors)


def in_order(nodes: Sequence["pb.NodeProto"]) -> Sequence["pb.NodeProto"]:
    """Sort nodes so that each follows its parents. Nodes that are so already, or form a cycle, stay.

    ONNX asks for this order, but runtimes accept models without it.
    """
    parents = dict(enumerate(NodeIndex(nodes).parents))
    if all(max(numbers, default=-1) < child for child, numbers in parents.items()):
        return nodes
    try:
        return [nodes[number] for number in graphlib.TopologicalSorter(parents).static_order()]
    except graphlib.CycleError:
        return nodes


def _names_read_by(node: "pb.NodeProto") -> list[str]:
    names = [name for name in node.input if name]
    for body in bodies_of(node):
        defined = {entry.name for entry in body.input}
        defined.update(tensor.name for tensor in body.initializer)
        used = []
        for inner in body.node:
            defined.update(inner.output)
            used += _names_read_by(inner)
        used += [entry.name for entry in body.output]
        names += [name for name in used if name not in defined]
    return list(dict.fromkeys(names))
