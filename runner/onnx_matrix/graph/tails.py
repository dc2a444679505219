"""The absolute error that an output may have, where it comes from the tail of a saturating function.

Kernels compute such a function as a difference from 1, so a result near zero is no better than one near 1.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

from msgspec import field

from onnx_matrix.graph.ports import NO_FLOOR, Floor
from onnx_matrix.graph.proto import bodies_of, pb, weights
from onnx_matrix.graph.tensors import constant_of, few_numbers
from onnx_matrix.record import Record

# ONNX Runtime's Sigmoid is off by up to 1.4e-7, and its Tanh by up to 3e-7.
_OF_SIGMOID = Floor(2.4e-7, 2.4e-7)
_OF_TANH = Floor(4.8e-7, 4.8e-7)
# A gate's error is multiplied by its argument, and the gate is shut below about -18.
_OF_GATE = Floor(0.0, 3e-6)
# A kernel may flush what is below the smallest normal number.
_OF_UNDERFLOW = Floor(1.2e-38, 1.2e-38)
_OWN_FLOORS = {
    **dict.fromkeys(("Sigmoid", "Softplus"), _OF_SIGMOID),
    **dict.fromkeys(("Celu", "Elu", "Selu"), Floor(0.0, 2.4e-7)),
    **dict.fromkeys(("BiasGelu", "FastGelu", "Gelu", "Mish", "QuickGelu", "Swish"), _OF_GATE),
    **dict.fromkeys(("Exp", "Softmax"), _OF_UNDERFLOW),
}
# These are exact near zero. Their error shows only once their limit of 1 is taken away.
_SIGNED = {"Erf", "Tanh"}
# These name in an attribute the function that they end in.
_CONFIGURABLE = {"FusedConv", "FusedGemm", "LinearClassifier", "LinearRegressor", "SVMClassifier"}
_CONFIGURABLE |= {"SVMRegressor", "TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
# TreeEnsemble numbers its transforms.
_FLOORS_BY_SETTING: dict[bytes | int, Floor] = {
    **dict.fromkeys((b"LOGISTIC", b"Sigmoid", b"Softplus", 2), _OF_SIGMOID),
    **dict.fromkeys((b"SOFTMAX", b"SOFTMAX_ZERO", 1, 3), _OF_UNDERFLOW),
}
SATURATING = {*_OWN_FLOORS, *_SIGNED, *_CONFIGURABLE}

# These move, pick or average the values of their first operand.
_KEEPING_FIRST = {"AveragePool", "Cast", "Clip", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather"}
_KEEPING_FIRST |= {"GatherElements", "GatherND", "GlobalAveragePool", "GlobalMaxPool", "Identity", "MaxPool"}
_KEEPING_FIRST |= {"Pad", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu", "Reshape", "Resize"}
_KEEPING_FIRST |= {"Slice", "Split", "Squeeze", "Tile", "TopK", "Transpose", "Unsqueeze", "Upsample"}
_KEEPING_FIRST |= {"ArrayFeatureExtractor", "Normalizer", "ZipMap"}
_KEEPING_ANY = {"Concat", "Max", "Mean", "Min", "Where"}
_MAX_DEPTH = 10


def output_floors(model: "pb.ModelProto") -> list[Floor]:
    """Return the floor of each of the model's outputs."""
    scope = _Scope({}, {}).inside(model.graph)
    return [scope.floor(entry.name, _MAX_DEPTH) for entry in model.graph.output]


class _Scope(Record):
    """The nodes and weights that a graph can see, by the names of their values."""

    producers: Mapping[str, "pb.NodeProto"]
    weights: Mapping[str, "pb.TensorProto"]
    known: dict[tuple[str, int], Floor] = field(default_factory=dict)

    def inside(self, graph: "pb.GraphProto") -> "_Scope":
        producers = dict(self.producers)
        for node in graph.node:
            producers.update(dict.fromkeys(filter(None, node.output), node))
        return _Scope(producers, {**self.weights, **weights(graph)})

    def floor(self, name: str, depth: int) -> Floor:
        """Return a value's floor, looking back through at most `depth` nodes."""
        node = self.producers.get(name)
        if node is None or depth == 0:
            return NO_FLOOR
        if (name, depth) not in self.known:
            self.known[name, depth] = self._of_node(node, name, depth - 1)
        return self.known[name, depth]

    def _of_node(self, node: "pb.NodeProto", name: str, depth: int) -> Floor:
        op = node.op_type
        if op in _OWN_FLOORS:
            return _OWN_FLOORS[op]
        if op in _CONFIGURABLE:
            return _of_last_function(node)
        if op == "If":
            return self._of_branches(node, list(node.output).index(name), depth)
        if op in _KEEPING_FIRST:
            return _largest(self.floor(operand, depth) for operand in node.input[:1])
        if op in _KEEPING_ANY:
            return _largest(self.floor(operand, depth) for operand in node.input)
        if len(node.input) != 2:
            return NO_FLOOR
        if op in ("Add", "Sub"):
            return self._of_sum(node.input, depth)
        if op == "Mul":
            return self._of_product(node.input, depth)
        if op == "Div" and (divisor := self._scalar(node.input[1])):
            return _scaled(self.floor(node.input[0], depth), 1 / divisor)
        return NO_FLOOR

    def _of_branches(self, node: "pb.NodeProto", place: int, depth: int) -> Floor:
        floors = []
        for body in bodies_of(node):
            if place < len(body.output):
                floors.append(self.inside(body).floor(body.output[place].name, depth))
        return _largest(floors)

    def _of_sum(self, operands: Sequence[str], depth: int) -> Floor:
        left, right = operands
        for function, constant in ((left, right), (right, left)):
            if self._op(function) in _SIGNED and self._scalar(constant) in (1, -1):
                return _OF_TANH
        error = sum(self.floor(name, depth).anywhere for name in operands)
        return Floor(error, error)

    def _of_product(self, operands: Sequence[str], depth: int) -> Floor:
        left, right = operands
        for factor, other in ((left, right), (right, left)):
            if (number := self._scalar(other)) is not None:
                return _scaled(self.floor(factor, depth), number)
        smaller, larger = sorted(self.floor(name, depth).anywhere for name in operands)
        if larger < _OF_SIGMOID.anywhere / 2:
            return NO_FLOOR
        if smaller >= _OF_SIGMOID.anywhere / 2:
            return Floor(smaller + larger, smaller + larger)  # a product of two probabilities
        for gate, other in ((left, right), (right, left)):
            argument, multiple = self._without_factors(other)
            if self.floor(gate, depth).anywhere == larger and self._is_made_from(gate, argument, depth):
                return _scaled(_OF_GATE, multiple)
        # Any other factor may be so small that the whole product would lie below a floor.
        return NO_FLOOR

    def _without_factors(self, name: str) -> tuple[str, float]:
        """Return the value that `name` is a constant multiple of, and that multiple."""
        if self._op(name) == "Mul":
            left, right = self.producers[name].input
            for value, constant in ((left, right), (right, left)):
                if (number := self._scalar(constant)) is not None:
                    return value, number
        return name, 1.0

    def _is_made_from(self, name: str, source: str, depth: int) -> bool:
        """Whether `source` lies at most `depth` nodes above a value."""
        names = {name}
        for _ in range(depth + 1):
            nodes = [self.producers[each] for each in names if each in self.producers]
            names = {operand for node in nodes for operand in node.input}
            if source in names:
                return True
        return False

    def _op(self, name: str) -> str:
        return self.producers[name].op_type if name in self.producers else ""

    def _scalar(self, name: str) -> float | None:
        """Return the number that a constant holds everywhere, or None for any other value."""
        tensor = self.weights.get(name)
        if self._op(name) == "Constant" and self.producers[name].attribute:
            tensor = constant_of(self.producers[name].attribute[0])
        numbers = set(few_numbers(tensor) or ()) if tensor else set()
        return numbers.pop() if len(numbers) == 1 else None


def _of_last_function(node: "pb.NodeProto") -> Floor:
    """Return the floor of the function that a node's attributes have it apply last."""
    for entry in node.attribute:
        if entry.name in ("activation", "post_transform") and (entry.s or entry.i) in _FLOORS_BY_SETTING:
            return _FLOORS_BY_SETTING[entry.s or entry.i]
        if entry.name == "prob_a" and entry.floats:
            return _OF_SIGMOID  # an SVM's probabilities come from sigmoids
    return NO_FLOOR


def _largest(floors: Iterable[Floor]) -> Floor:
    largest = NO_FLOOR
    for floor in floors:
        largest = Floor(max(largest.anywhere, floor.anywhere), max(largest.negative, floor.negative))
    return largest


def _scaled(floor: Floor, factor: float) -> Floor:
    """Return the floor of a value that is multiplied by a constant."""
    if not math.isfinite(factor):
        return NO_FLOOR
    anywhere = floor.anywhere * abs(factor)
    return Floor(anywhere, floor.negative * factor if factor > 0 else anywhere)
