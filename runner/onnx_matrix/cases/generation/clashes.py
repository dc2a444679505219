"""Sizes that an operator cannot bring together, and finding them by shape inference."""

import math

from onnx_matrix.cases.generation.axes import Shapes
from onnx_matrix.graph.flow import Flow, PartialShape, attribute, operand, without_large_weights
from onnx_matrix.graph.index import in_order
from onnx_matrix.graph.ports import port_of
from onnx_matrix.graph.proto import pb, weights
from onnx_matrix.record import Record

_BROADCASTING = {"Add", "And", "Div", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Or", "Pow", "Sub"}
_BROADCASTING |= {"Sum", "Where"}
# For the axis of a Reshape that takes what is left, so that it has more than one row to work on.
_LEAST_ROWS = 3

Pair = tuple[int, int]


class Clash(Record):
    """Why a model does not run on inputs of some shapes."""

    position: int
    """Of the node in the graph. The further a run gets, the better its shapes."""
    node: str
    """The node, in words."""
    pairs: tuple[Pair, ...] = ()
    """Sizes that had to be equal."""
    is_directed: bool = False
    """Whether the first of each pair is known to follow from the inputs, and the second to be wanted."""
    broadcasts: bool = False
    """Whether the node would also take a size of 1, and then test little."""
    is_certain: bool = False
    """Whether the sizes are known to be wrong, so that the refusal is no fault of a runtime."""

    @property
    def is_equation(self) -> bool:
        """Whether the pairs are known to be what had to be equal, and not just numbers in a message."""
        return self.is_directed or self.broadcasts


def node_in_words(op: str, name: str) -> str:
    return f"{op} '{name}'" if name else op


def reshape_pairs(shape: PartialShape, target: tuple[int, ...]) -> list[Pair]:
    """Return the number of elements that a Reshape gets and the number that it needs, if they differ."""
    copied = dict(enumerate(shape))
    wanted = [size or copied.get(axis) for axis, size in enumerate(target) if size != -1]
    if not all(shape) or not all(wanted):
        return []
    count = math.prod(filter(None, shape))
    needed = math.prod(filter(None, wanted))
    if -1 not in target:
        return [] if needed == count else [(count, needed)]
    if count % needed == 0:
        return []
    multiple = math.lcm(count, needed)
    return [(count, max(multiple, _LEAST_ROWS * needed))]


class ClashFinder:
    """Infers shapes through the main graph. It leaves out bodies, of which a run may enter none."""

    def __init__(self, flow: Flow, shapes: Shapes) -> None:
        self._flow = flow
        self._light = without_large_weights(flow.model, shapes)
        # Declared shapes are often those of the exporter's example.
        del self._light.graph.output[:]
        self._nodes = list(in_order(self._light.graph.node))
        self._constants = {name: tuple(tensor.dims) for name, tensor in weights(flow.model.graph).items()}
        self._clashed: set[tuple[int, int]] = set()

    def first_clash(self, shapes: Shapes) -> Clash | None:
        """Return the first node that is sure to refuse inputs of these shapes, if inference shows one."""
        known = self._infer(shapes)
        for position, node in enumerate(self._nodes):
            operands = [known.get(name) for name in node.input]
            if pairs := self._unequal(position, node, operands):
                return self._clash(position, node, pairs)
        return None

    def _infer(self, shapes: Shapes) -> dict[str, PartialShape]:
        from onnx import shape_inference

        for entry in self._light.graph.input:
            for dim, size in zip(entry.type.tensor_type.shape.dim, shapes.get(entry.name, ()), strict=False):
                dim.dim_value = size
        try:
            inferred = shape_inference.infer_shapes(self._light, data_prop=True).graph
        except Exception:  # a model that onnx dislikes is for the runtimes to judge
            return {}
        known: dict[str, PartialShape] = dict(self._constants)
        for entry in (*inferred.input, *inferred.value_info):
            if (shape := port_of(entry).shape) is not None:
                known[entry.name] = tuple(size if isinstance(size, int) else None for size in shape)
        return known

    def _unequal(
        self, position: int, node: "pb.NodeProto", operands: list[PartialShape | None]
    ) -> list[Pair]:
        """Return the sizes that the node needs to be equal and that differ, in the order of its operands."""
        if node.domain not in ("", "ai.onnx") or len(operands) < 2:
            return []
        first, second = operands[-2:] if node.op_type == "Where" else operands[:2]
        if not first or not second:
            return []
        if node.op_type in _BROADCASTING:
            return self._unequal_in_broadcast(position, node, first, second)
        if node.op_type == "Reshape":
            target = self._flow.numbers(operand(node, 1))
            return reshape_pairs(first, tuple(map(int, target))) if target else []
        return [
            (one, other) for one, other in _matched(node, first, second) if one and other and one != other
        ]

    def _unequal_in_broadcast(
        self, position: int, node: "pb.NodeProto", first: PartialShape, second: PartialShape
    ) -> list[Pair]:
        """A size of 1 counts as unequal on an axis that clashed before: it would only hide the clash."""
        if attribute(node, "broadcast", 0):  # before opset 7, the operands need not align at the end
            return []
        pairs: list[Pair] = []
        for axis, (one, other) in enumerate(zip(reversed(first), reversed(second), strict=False)):
            if not one or not other or one == other:
                continue
            if 1 not in (one, other) or (position, axis) in self._clashed:
                self._clashed.add((position, axis))
                pairs.insert(0, (one, other))
        return pairs

    def _clash(self, position: int, node: "pb.NodeProto", pairs: list[Pair]) -> Clash:
        names = node.input[-2:] if node.op_type == "Where" else node.input[:2]
        is_first_weight, is_second_weight = map(self._is_weight, names)
        if is_first_weight:
            pairs = [(other, one) for one, other in pairs]
        return Clash(
            position,
            node_in_words(node.op_type, node.name),
            tuple(pairs),
            is_directed=is_first_weight or is_second_weight,
            broadcasts=node.op_type in _BROADCASTING,
            is_certain=True,
        )

    def _is_weight(self, name: str) -> bool:
        return self._flow.fixed_shape(name) is not None


def _matched(
    node: "pb.NodeProto", first: PartialShape, second: PartialShape
) -> list[tuple[int | None, int | None]]:
    """Return the sizes of two operands that a product or a Concat matches with each other."""
    if node.op_type in ("MatMul", "MatMulInteger"):
        rows = second[-2] if len(second) > 1 else second[0]
        return [(first[-1], rows)]
    if node.op_type == "Gemm":
        columns = first[0] if attribute(node, "transA", 0) else first[-1]
        rows = second[-1] if attribute(node, "transB", 0) else second[0]
        return [(columns, rows)]
    if node.op_type == "Concat" and len(first) == len(second):
        joined = attribute(node, "axis", 1) % len(first)
        return [(first[axis], second[axis]) for axis in range(len(first)) if axis != joined]
    return []
