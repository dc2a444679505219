"""Editing a model so that it also says how often it took each branch of each If."""

from onnx_matrix.graph.proto import bodies_of, nested_nodes, pb
from onnx_matrix.record import Record

COUNTS = "onnx_matrix.branch_counts"
BRANCHES = ("then_branch", "else_branch")
_CARRIERS = ("If", "Loop", "Scan")


class CountedIf(Record):
    node: "pb.NodeProto"
    enclosing: tuple["pb.NodeProto", ...]
    """The Ifs in whose branches it lies."""
    place: int
    """Where in `COUNTS` its then branch is counted. Its else branch follows."""


def add_counts(model: "pb.ModelProto") -> list[CountedIf]:
    """Give the model the output `COUNTS` if it has an If, and return the Ifs that are counted there."""
    total = sum(map(_count_ifs, model.graph.node))
    if not total:
        return []
    counter = _Counter(len(BRANCHES) * total)
    counts = counter.count_in(model.graph, counter.constant(model.graph), ())
    model.graph.node.add(op_type="Identity", input=[counts], output=[COUNTS])
    model.graph.output.append(counter.declare(COUNTS))
    return counter.ifs


def _count_ifs(node: "pb.NodeProto") -> int:
    return sum(inner.op_type == "If" for inner in nested_nodes(node))


class _Counter:
    """Passes one vector of counts up through every body."""

    def __init__(self, length: int) -> None:
        self.ifs: list[CountedIf] = []
        self._length = length
        self._names_made = 0

    def count_in(self, graph: "pb.GraphProto", counts: str, enclosing: tuple["pb.NodeProto", ...]) -> str:
        """Add the counts of the graph's Ifs to the value `counts`, and return the name of the sum."""
        for node in list(graph.node):
            if node.op_type not in _CARRIERS or not _count_ifs(node):
                continue
            if node.op_type == "If":
                own = self._count_branches(node, enclosing)
            else:
                own = self._carry_through(node, graph, enclosing)
            total = self._new_name()
            graph.node.add(op_type="Add", input=[counts, own], output=[total])
            counts = total
        return counts

    def constant(self, graph: "pb.GraphProto", one_at: int | None = None) -> str:
        """Put a vector of zeros, perhaps with a single 1, at the start of the graph. Return its name."""
        elements = [float(place == one_at) for place in range(self._length)]
        tensor = pb.TensorProto(data_type=pb.TensorProto.FLOAT, dims=[self._length], float_data=elements)
        value = pb.AttributeProto(name="value", type=pb.AttributeProto.TENSOR, t=tensor)
        name = self._new_name()
        graph.node.insert(0, pb.NodeProto(op_type="Constant", output=[name], attribute=[value]))
        return name

    def declare(self, name: str) -> "pb.ValueInfoProto":
        entry = pb.ValueInfoProto(name=name)
        entry.type.tensor_type.elem_type = pb.TensorProto.FLOAT
        entry.type.tensor_type.shape.dim.add(dim_value=self._length)
        return entry

    def _count_branches(self, node: "pb.NodeProto", enclosing: tuple["pb.NodeProto", ...]) -> str:
        place = len(BRANCHES) * len(self.ifs)
        self.ifs.append(CountedIf(node, enclosing, place))
        for entry in node.attribute:
            if entry.name in BRANCHES:
                own = self.constant(entry.g, place + BRANCHES.index(entry.name))
                entry.g.output.append(self.declare(self.count_in(entry.g, own, (*enclosing, node))))
        node.output.append(self._new_name())
        return node.output[-1]

    def _carry_through(
        self, loop: "pb.NodeProto", graph: "pb.GraphProto", enclosing: tuple["pb.NodeProto", ...]
    ) -> str:
        """Make the counts the first value that a Loop or a Scan carries from round to round."""
        # A Loop's trip count and condition come first, and its body gives the condition first.
        input_place, result_place = (2, 1) if loop.op_type == "Loop" else (0, 0)
        loop.input.insert(input_place, self.constant(graph))
        for body in bodies_of(loop):
            before = self._new_name()
            body.input.insert(input_place, self.declare(before))
            body.output.insert(result_place, self.declare(self.count_in(body, before, enclosing)))
        loop.output.insert(0, self._new_name())
        return loop.output[0]

    def _new_name(self) -> str:
        self._names_made += 1
        return f"{COUNTS}.{self._names_made}"
