"""The ways in which a graph departs from the form that an optimizer looks for."""

from collections.abc import Sequence
from typing import Literal, TypeVar, get_args

import numpy as np

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.sample import FLOATS
from onnx_matrix.generator.tensor import Shape, Tensor, require

Item = TypeVar("Item")

# Each is a kind of precondition that an optimizer can forget.
Kind = Literal[
    "attribute", "axis", "broadcast", "constant", "fed", "operator", "order", "shape", "shared", "type"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# How many kinds one graph may depart in. No pattern has a place for every kind.
_COUNTS = (0, 1, 1, 2, 2, 2, 3, 3, 4)
_SIBLINGS = {"Add": "Sub", "Sub": "Add", "Mul": "Div", "Div": "Mul", "Min": "Max", "Max": "Min"}
_COMMUTATIVE = ("Add", "Mul", "Min", "Max")


class NearMiss:
    """Draws the parts of one pattern. Each is the usual one, unless the graph departs in its kind."""

    def __init__(self, graph: Builder, counts: Sequence[int] = _COUNTS) -> None:
        self.graph = graph
        self.kinds = frozenset(graph.random.sample(KINDS, graph.choice(counts)))

    def departs(self, kind: Kind, probability: float = 0.6) -> bool:
        """Whether the graph departs at this place. It only can in one of its own kinds."""
        return kind in self.kinds and self.graph.chance(probability)

    def pick(self, kind: Kind, usual: Item, *others: Item) -> Item:
        """Return the usual item, or one of the others."""
        return self.graph.choice(others) if self.departs(kind) else usual

    def dtype(self, types: Sequence[str] = FLOATS) -> str:
        """Return the first of the types, or another."""
        return self.graph.dtype(types[1:]) if self.departs("type", 1) else types[0]

    def shape(self, *ranks: int, lowest_rank: int = 1) -> Shape:
        """Return a shape of one of the ranks, or else of another rank, or with a length of 1 or 0."""
        graph = self.graph
        rank = graph.integer(lowest_rank, 5) if self.departs("shape") else graph.choice(ranks)
        # With equal lengths, a graph stays valid when it takes one axis for another.
        if graph.chance(0.6 if self.kinds & {"axis", "broadcast"} else 0.2):
            lengths = [graph.integer(2, 4 if rank < 4 else 3)] * rank
        else:
            lengths = [max(2, length) for length in graph.shape(rank)]
        if rank and self.departs("shape"):
            lengths[graph.axis(rank)] = graph.choice([1, 1, 1, 0])
        return tuple(lengths)

    def operand(self, *ranks: int, types: Sequence[str] = FLOATS, lowest_rank: int = 1) -> Tensor:
        """Add the tensor that a pattern starts from."""
        return self.graph.operand(self.dtype(types), self.shape(*ranks, lowest_rank=lowest_rank))

    def again(self, x: Tensor) -> Tensor:
        """Return a tensor for its second use in the pattern, or else add another one like it."""
        return self.graph.operand(x.dtype, x.shape) if self.departs("operator", 0.3) else x

    def axis(self, usual: int, rank: int) -> int:
        """Return the usual axis or another. It is counted from the end only where the opset allows that."""
        require(rank, "a scalar has no axis")
        axis = self.graph.axis(rank) if self.departs("axis") else usual
        if self.graph.opset < 11 or self.graph.chance(0.5):
            return axis % rank
        self.graph.need_opset(11)
        return axis % rank - rank

    def order(self, usual: Sequence[int]) -> list[int] | None:
        """Return the usual permutation, or else the identity, any other, or None, which reverses."""
        rank = len(usual)
        return self.pick("axis", list(usual), list(range(rank)), self.graph.permutation(rank), None)

    def constant(self, values: object, dtype: str) -> Tensor:
        """Add a constant, or an input in its place."""
        if self.departs("fed", 0.35):
            return self.graph.input(values, dtype)
        return self.graph.constant(values, dtype)

    def scalar(self, like: Tensor, value: float) -> Tensor:
        """Add a number to combine with a tensor, or else another number, or one with axes."""
        if self.departs("constant", 0.4):
            value = self.graph.choice([value * 1.125, value * 2, -value, value + 1, 0, 1])
        require(value >= 0 or not like.dtype.startswith("uint"), "the type has no negative number")
        shape: Shape = ()
        if self.departs("broadcast", 0.5):
            ones = (1,) * like.rank
            shape = self.graph.choice([(1,), ones, (1, *ones), (1, 1, *ones), self.graph.partner(like.shape)])
        # Attributes are float32, so a fusion that moves the number into one loses nothing.
        values = np.full(shape, np.float32(value))
        if values.size > 1 and self.graph.chance(0.5):
            values.flat[-1] += 1
        return self.constant(values, like.dtype)

    def weights(self, like: Tensor, shape: Sequence[int], low: float = -2, high: float = 2) -> Tensor:
        """Add constant values of another tensor's type."""
        return self.constant(self.graph.array(like.dtype, shape, low, high), like.dtype)

    def broadcast(self, like: Tensor, usual: Shape) -> Shape:
        """Return the usual shape of a tensor's partner, or another one that broadcasts with the tensor."""
        if not self.departs("broadcast"):
            return usual
        raised = (1,) * (like.rank + 1 - len(usual)) + usual
        along_one_axis = [1] * like.rank
        if like.rank:
            axis = self.graph.axis(like.rank)
            along_one_axis[axis] = like.shape[axis]
        others = [(), (1,), raised, raised[1:], tuple(along_one_axis), self.graph.partner(like.shape)]
        return self.graph.choice(others)

    def bias(self, like: Tensor, axis: int = -1, low: float = -2, high: float = 2) -> Tensor:
        """Add a constant with a value for each index of an axis, or one that broadcasts in another way."""
        trailing = like.shape[axis:]
        usual = trailing[:1] + (1,) * (len(trailing) - 1)
        return self.weights(like, self.broadcast(like, usual), low, high)

    def binary(self, operator: str, left: Tensor, right: Tensor) -> Tensor:
        """Add a node of two operands, or else its sibling, or one with the operands swapped."""
        if operator in _SIBLINGS and self.departs("operator", 0.25):
            operator = _SIBLINGS[operator]
        is_free = operator in _COMMUTATIVE and self.graph.chance(0.15)
        if is_free or self.departs("order", 0.4):
            left, right = right, left
        return self.graph.node(operator, left, right)

    def with_scalar(self, operator: str, x: Tensor, value: float) -> Tensor:
        """Add a node that combines a tensor with a number."""
        return self.binary(operator, x, self.scalar(x, value))
