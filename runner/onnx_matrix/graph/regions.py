"""Cuts a quantised model at its roundings. The nodes that compute one cut from others are a region.

A random model with no such rounding is cut before its float products.
"""

from collections.abc import Collection, Iterable, Mapping

from onnx_matrix.graph import edits, integer_ops, products
from onnx_matrix.graph.index import NodeIndex, in_order
from onnx_matrix.graph.integer_ops import Quantised, make_node
from onnx_matrix.graph.marks import RANDOM
from onnx_matrix.graph.proto import all_nodes, nested_nodes, pb, shapeless_tensor, weights
from onnx_matrix.graph.tensors import constant_of, few_numbers
from onnx_matrix.record import Record
from onnx_matrix.values import DTYPE_NUMBERS, DTYPES, is_float

_STEP_TYPES = ("int8", "uint8", "int16", "uint16")
# These choose a scale from their float operand, and round it.
_DYNAMIC = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul")
_OTHER_ROUNDINGS = ("DynamicQuantizeLSTM", "MatMulNBits", "QAttention", "QGemm", "QuantizeLinear")
_PRODUCTS = ("Conv", "ConvTranspose", "FusedConv", "FusedGemm", "FusedMatMul", "Gemm", "MatMul")
# The least error in a float can change what these give.
_CHOOSING = {"ArgMax", "ArgMin", "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Hardmax", "Less"}
_CHOOSING |= {"LessOrEqual", "NonMaxSuppression", "NonZero", "Round", "Sign", "TopK"}
_INEXACT = {*_PRODUCTS, "ConvInteger", "DequantizeLinear", "MatMulInteger", "MatMulNBits", "QGemm", *_DYNAMIC}
_CONVERSIONS = ("DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear")


class Cut(Record):
    """A tensor that was just rounded to integers, or a float one about to be rounded or multiplied."""

    name: str
    dtype: str
    scale: float | None = None
    """None unless the graph fixes it."""
    zero_point: int = 0
    ties_to_even: bool = False
    """Whether its operator is defined to round a tie so."""
    is_told_by_name: bool = False
    """In an optimised graph, a tensor near it may be another, such as the same product without its bias."""
    follows_softmax: bool = False
    """A kernel that fuses the two may count a whole number of steps to 1."""

    @property
    def is_rounded(self) -> bool:
        return self.dtype in _STEP_TYPES


class Extent(Record):
    """Where a region lies in its graph."""

    nodes: tuple[str, ...]
    """Its nodes in words and in order, without those that only convert, unless it has no others."""
    inputs: tuple[str, ...]
    """The cuts that it reads."""
    outputs: tuple[str, ...]
    """The model's outputs that depend on it."""
    rounds_inside: bool
    """It holds a rounding that is not cut, so a flip can show as an error."""


class QuantisedGraph(NodeIndex):
    """A model's main graph, with the tensors at which it can be cut."""

    def __init__(self, model: "pb.ModelProto", is_random: bool = False) -> None:
        super().__init__(in_order(list(model.graph.node)))
        self.model = model
        self._constants = weights(model.graph)
        self._fed = {entry.name for entry in model.graph.input} - self._constants.keys()
        for node, names in zip(self.nodes, self.reads, strict=True):
            if node.op_type == "Constant" and node.attribute:
                self._constants[node.output[0]] = constant_of(node.attribute[0])
            elif node.op_type in RANDOM or not self._fed.isdisjoint(names):
                self._fed.update(filter(None, node.output))
        self._upstream = {entry.name: self.ancestors([entry.name]) for entry in model.graph.output}
        found = products.find(self, self._constants, set(self._upstream))
        self.products = {product.result: product for product in found if product.operand in self._fed}
        """The products with weights of a few bits, by their results. Each is cut on both sides."""
        self.cuts = self._find_cuts()
        self.is_cut_at_products = is_random and not self.cuts
        if self.is_cut_at_products:
            self.cuts = self._operands_of_products()

    def _operands_of_products(self) -> dict[str, Cut]:
        """Return the tensors that are multiplied by float32 weights, and so are float32 themselves."""
        cuts = []
        for node in self.nodes:
            weight = self._constants.get(node.input[1]) if node.op_type in _PRODUCTS else None
            if weight and weight.data_type == pb.TensorProto.FLOAT:
                cuts.append(Cut(node.input[0], "float32"))
        return self._computed_from_inputs(cuts)

    def _find_cuts(self) -> dict[str, Cut]:
        cuts: list[Cut | None] = []
        for node in self.nodes:
            if node.op_type in _DYNAMIC:
                cuts.append(Cut(node.input[0], "float32"))
            if node.op_type == "DynamicQuantizeLinear":
                cuts.append(Cut(node.output[0], "uint8"))
            elif node.op_type == "QuantizeLinear" or integer_ops.has_float_form(node):
                cuts.append(self._fixed_cut(integer_ops.quantised_result(node), node))
        for product in self.products.values():
            cuts.append(Cut(product.operand, product.dtype))
            cuts.append(Cut(product.result, product.dtype, is_told_by_name=True))
        by_name = self._computed_from_inputs(cuts)
        return {name: by_name[name] for name in sorted(by_name, key=self.producer.__getitem__)}

    def products_between(self, cuts: Collection[str]) -> list[products.Product]:
        """Return the products whose operand and result are both known, where the graph is cut at `cuts`."""
        between: dict[str, products.Product] = {}
        for product in self.products.values():
            if product.result in cuts and (product.operand in cuts or product.operand not in self.producer):
                between.setdefault(product.output, product)
        return list(between.values())

    def counterparts(self) -> dict[str, Cut]:
        """Return the tensors of an optimised graph that may be the cuts of its original."""
        cuts: list[Cut | None] = list(self.cuts.values())
        for node in self.nodes:
            for tensor in (*integer_ops.quantised_operands(node), integer_ops.quantised_result(node)):
                cuts.append(self._fixed_cut(tensor, node))
        return self._computed_from_inputs(cuts)

    def _computed_from_inputs(self, cuts: Iterable[Cut | None]) -> dict[str, Cut]:
        by_name: dict[str, Cut] = {}
        for cut in cuts:
            if cut and cut.name in self._fed and cut.name in self.producer:
                by_name.setdefault(cut.name, cut)
        return by_name

    def _fixed_cut(self, tensor: Quantised | None, node: "pb.NodeProto") -> Cut | None:
        """Return the cut at a tensor that has one constant scale and an integer type, and otherwise None."""
        if tensor is None:
            return None
        scale = self._scalar(tensor.scale)
        zero_point = self._scalar(tensor.zero_point) if tensor.zero_point else 0
        if not scale or zero_point is None:
            return None
        if tensor.zero_point:
            dtype = DTYPES[self._constants[tensor.zero_point].data_type]
        elif node.op_type == "QuantizeLinear":
            stated = next((entry.i for entry in node.attribute if entry.name == "output_dtype"), 0)
            dtype = DTYPES.get(stated, "uint8")
        else:
            return None
        if dtype not in _STEP_TYPES:
            return None
        is_plain = node.op_type == "QuantizeLinear"
        follows_softmax = self._is_rounded_softmax(node)
        return Cut(tensor.tensor, dtype, scale, int(zero_point), is_plain, follows_softmax=follows_softmax)

    def _is_rounded_softmax(self, node: "pb.NodeProto") -> bool:
        if node.op_type == "QuantizeLinear" and node.input[0] in self.producer:
            return self.nodes[self.producer[node.input[0]]].op_type == "Softmax"
        return node.op_type == "QLinearSoftmax"

    def _scalar(self, name: str) -> float | None:
        numbers = few_numbers(self._constants[name]) if name in self._constants else None
        return numbers[0] if numbers and len(numbers) == 1 else None

    def extent(self, tensor: str, cuts: Collection[str]) -> Extent:
        """Describe the region that computes `tensor`, where the graph is cut at `cuts`."""
        nodes = self._region(tensor, cuts)
        working = [node for node in nodes if node.op_type not in _CONVERSIONS]
        inputs = []
        for number in sorted(self.ancestors([tensor], stop=cuts)):
            inputs += [name for name in self.reads[number] if name in cuts]
        last = self.producer.get(tensor)
        outputs = [name for name, above in self._upstream.items() if last in above or name == tensor]
        return Extent(
            nodes=tuple(map(_describe, working or nodes)),
            inputs=tuple(dict.fromkeys(inputs)),
            outputs=tuple(outputs),
            rounds_inside=any(self._rounds_unseen(node, cuts) for node in nodes),
        )

    def edited_nodes(self, tensor: str, cuts: Collection[str], original: "QuantisedGraph") -> tuple[str, ...]:
        """Name the nodes of a region that have other attributes or constants than in the original.

        A node that the original lacks counts too. If it lacks most of them, none is named.
        """
        nodes = self._region(tensor, cuts)
        copies = self._as_copy(), original._as_copy()
        edited = [node for node in nodes if edits.is_edited(node.output[0], *copies)]
        renamed = [node for node in nodes if node.output[0] not in original.producer]
        if 2 * len(renamed) > len(nodes):
            return ()
        return tuple(map(_describe, edited))

    def _region(self, tensor: str, cuts: Collection[str]) -> list["pb.NodeProto"]:
        """Return a region's nodes in order, without those that only make constants."""
        nodes = [self.nodes[number] for number in sorted(self.ancestors([tensor], stop=cuts))]
        return [node for node in nodes if not self._fed.isdisjoint(node.output)]

    def _as_copy(self) -> edits.Copy:
        return edits.Copy(self, self._constants, self._fed)

    def _rounds_unseen(self, node: "pb.NodeProto", cuts: Collection[str]) -> bool:
        """Whether the node rounds a value that the two sides of a comparison may not share."""
        cut = self.cuts.get(node.output[0])
        if cut and cut.name in cuts and cut.is_rounded:
            return False
        if _chooses(node):
            return self._reads_inexact_floats(node)
        for product in self.products.values():
            if product.output == node.output[0]:
                is_cut = any(each.output == product.output for each in self.products_between(cuts))
                return product.may_round and not is_cut
        if node.op_type in _DYNAMIC:
            return node.input[0] in self.producer and node.input[0] not in cuts
        if node.op_type == "QGemm" and not integer_ops.quantised_result(node):
            return False
        inner = list(nested_nodes(node))
        if any(function.name == node.op_type for function in self.model.functions):
            for function in self.model.functions:
                inner += function.node
        return any(_rounds(each.op_type) for each in inner)

    def _reads_inexact_floats(self, node: "pb.NodeProto") -> bool:
        """Whether the node's operands come from the model's arithmetic, and not only from shapes or masks."""
        shapes = [each.output[0] for each in self.nodes if each.op_type in ("Shape", "Size")]
        operands = [name for name in node.input if name in self._fed and name not in shapes]
        above = self.ancestors(operands, stop=shapes)
        return any(self.nodes[number].op_type in _INEXACT for number in above)

    def exposed(self, cuts: Iterable[Cut]) -> "pb.ModelProto":
        """Return a copy of the model that also gives out these tensors."""
        copy = self._copy()
        present = {entry.name for entry in copy.graph.output}
        copy.graph.output.extend(_declare(cut.name, cut.dtype) for cut in cuts if cut.name not in present)
        return copy

    def severed(self, cuts: Mapping[str, Cut]) -> "pb.ModelProto":
        """Return a copy that takes each cut as an input, and gives its own value for it as an output.

        For a rounded cut that is the value before rounding, in steps, and without a fixed zero point.
        For a product's result it is the exact product of the rows in a further input.
        """
        copy = self._copy()
        graph = copy.graph
        del graph.node[:]
        exact = {product.output: product for product in self.products_between(cuts)}
        for node in integer_ops.in_floats(self.nodes):
            if node.output and node.output[0] in exact:
                node = products.on_rows(node, exact[node.output[0]])
            graph.node.extend(_severed_nodes(node, cuts))
        # A product that is not cut must not be vouched for by the golden's kernel that rounds.
        for node in all_nodes(copy):
            products.forbid_rounding(node)
        kept_outputs = [entry for entry in self.model.graph.output if entry.name not in cuts]
        del graph.output[:]
        del graph.value_info[:]
        graph.output.extend(kept_outputs)
        for cut in cuts.values():
            graph.output.append(_declare(own_value(cut.name), "float32" if cut.is_rounded else cut.dtype))
        graph.input.extend(_declare(product.rows, product.dtype) for product in exact.values())
        graph.input.extend(_declare(cut.name, cut.dtype) for cut in cuts.values())
        return copy

    def _copy(self) -> "pb.ModelProto":
        copy = pb.ModelProto()
        copy.CopyFrom(self.model)
        return copy


def own_value(cut: str) -> str:
    """Return the name of the output in which a severed model gives its own value for a cut."""
    return f"{cut} as computed"


def _severed_nodes(node: "pb.NodeProto", cuts: Mapping[str, Cut]) -> list["pb.NodeProto"]:
    """Return the nodes that take this node's place in a severed model."""
    if cuts.keys().isdisjoint(node.output):
        return [node]
    name = node.output[0]
    steps = own_value(name)
    if node.op_type == "QuantizeLinear":
        return [
            make_node("Cast", [node.input[0]], f"{steps} value", to=pb.TensorProto.FLOAT),
            make_node("Cast", [node.input[1]], f"{steps} scale", to=pb.TensorProto.FLOAT),
            make_node("Div", [f"{steps} value", f"{steps} scale"], steps),
        ]
    copy = pb.NodeProto()
    copy.CopyFrom(node)
    if node.op_type == "DynamicQuantizeLinear" and name in cuts:
        copy.output[0] = f"{steps} rounded"
        return [
            copy,
            make_node("Div", [node.input[0], node.output[1]], f"{steps} value"),
            make_node("Cast", [node.output[2]], f"{steps} zero point", to=pb.TensorProto.FLOAT),
            make_node("Add", [f"{steps} value", f"{steps} zero point"], steps),
        ]
    for position, output in enumerate(node.output):
        if output in cuts:
            copy.output[position] = own_value(output)
    return [copy]


def _chooses(node: "pb.NodeProto") -> bool:
    """Whether the node turns floats into whole numbers, flags or an order."""
    if node.op_type == "Cast":
        return any(entry.name == "to" and not is_float(DTYPES.get(entry.i, "")) for entry in node.attribute)
    return node.op_type in _CHOOSING


def _rounds(op: str) -> bool:
    return op in _DYNAMIC or op in _OTHER_ROUNDINGS or op.startswith(("QLinear", "QOrdered"))


def _declare(name: str, dtype: str) -> "pb.ValueInfoProto":
    return shapeless_tensor(name, DTYPE_NUMBERS[dtype])


def _describe(node: "pb.NodeProto") -> str:
    if node.name:
        return f"{node.op_type} '{node.name}'"
    return f"the {node.op_type} that gives '{node.output[0]}'"
