"""The graph that an operator's entry or a pattern adds to."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from onnx_matrix.generator.dice import Dice
from onnx_matrix.generator.evaluation import kernel_of
from onnx_matrix.generator.results import results_of
from onnx_matrix.generator.sample import FLOATS, OLDEST_OPSET, Support
from onnx_matrix.generator.signatures import Signature, signature_of
from onnx_matrix.generator.step import Step
from onnx_matrix.generator.tensor import Rejected, Tensor, as_type, require, type_of


class Builder(Dice):
    """A graph with the right value of every tensor. Any method may raise `Rejected`."""

    def __init__(self, key: str, support: Support, opset: int) -> None:
        super().__init__(key, support)
        self.opset = opset
        self.lowest_opset = OLDEST_OPSET
        self.inputs: list[Tensor] = []
        self.constants: list[Tensor] = []
        self.steps: list[Step] = []
        self.results: list[Tensor] = []
        self.outputs: list[Tensor] = []

    def need_opset(self, opset: int) -> None:
        """Reject the graph below this opset, and never stamp it with a lower one."""
        require(self.opset >= opset, "the opset is too low")
        self.lowest_opset = max(self.lowest_opset, opset)

    def signature(self, operator: str) -> Signature:
        """Return an operator's signature, or reject the graph if its opset lacks the operator."""
        signature = signature_of(operator, self.opset)
        if signature is None:
            raise Rejected("the opset lacks the operator")
        return signature

    def consumed(self) -> set[str]:
        """Return the names of the tensors that some node reads."""
        return {operand.name for step in self.steps for operand in step.given()}

    def input(self, values: object, dtype: str = "") -> Tensor:
        """Add an input of the graph, which is fed these values."""
        return self._add_leaf(self.inputs, "x", values, dtype)

    def constant(self, values: object, dtype: str = "") -> Tensor:
        """Add an initializer or a Constant node."""
        return self._add_leaf(self.constants, "c", values, dtype)

    def parameter(self, values: object, dtype: str = "", fed: float = 0.3) -> Tensor:
        """Add a constant or, with the probability `fed`, an input."""
        return self.input(values, dtype) if self.chance(fed) else self.constant(values, dtype)

    def operand(self, dtype: str, shape: Sequence[int], low: float = -4, high: float = 4) -> Tensor:
        """Add a tensor of ordinary values that is no constant: an input, or at times a node's result."""
        array = self.array(dtype, shape, low, high)
        if self.chance(0.75):
            return self.input(array)
        if dtype in FLOATS and self.chance(0.5):
            if self.chance(0.5):
                return self.node("Neg", self.input(-array))
            return self.node("Mul", self.input(array / 2), self.constant(2, dtype))
        if array.ndim > 1 and self.chance(0.5):
            order = self.permutation(array.ndim)
            return self.node("Transpose", self.input(array.transpose(np.argsort(order))), perm=order)
        return self.node("Reshape", self.input(array.ravel()), shape=list(array.shape))

    def output(self, tensor: Tensor) -> None:
        """Make a node's result an output even if it is consumed. One that nothing consumes always is."""
        self.outputs.append(tensor)

    def node(self, operator: str, /, *operands: Tensor | None, **settings: Any) -> Tensor:
        """Add a node with one output, as `nodes` does, and return that."""
        return self.nodes(operator, 1, *operands, **settings)[0]

    def nodes(self, operator: str, count: int, /, *operands: Tensor | None, **settings: Any) -> list[Tensor]:
        """Add a node with `count` outputs, and return them.

        A setting becomes an attribute, or a constant input where the opset has an input of that name in
        lower case. An operand or a setting that is None is left out.
        """
        signature = self.signature(operator)
        given = {name: value for name, value in settings.items() if value is not None}
        attributes = {name: value for name, value in given.items() if name in signature.attributes}
        named = {name: value for name, value in given.items() if name not in attributes}
        inputs = self._with_named_inputs(signature, operands, named)
        node = helper.make_node(
            operator,
            [tensor.name if tensor else "" for tensor in inputs],
            [f"t{len(self.results) + position}" for position in range(count)],
            name=f"n{len(self.steps)}",
        )
        for name, value in attributes.items():
            stored = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            require(not isinstance(stored, list | tuple) or stored, "an empty attribute")
            node.attribute.append(helper.make_attribute(name, stored))
        step = Step(operator, node, signature, inputs, attributes, kernel_of(node, self.opset))
        results = results_of(step, self.numpy)
        require(all(result.dtype in self.support.types for result in results), "the cell lacks the type")
        self.steps.append(step)
        self.results += results
        return results

    def attempt(self, addition: Callable[[], object]) -> bool:
        """Call a function that adds to the graph, and return whether it could. If not, it adds nothing."""
        parts: list[list[Any]] = [self.inputs, self.constants, self.steps, self.results, self.outputs]
        lengths = [len(part) for part in parts]
        lowest_opset = self.lowest_opset
        try:
            addition()
        except Rejected:
            for part, length in zip(parts, lengths, strict=True):
                del part[length:]
            self.lowest_opset = lowest_opset
            return False
        return True

    def _add_leaf(self, leaves: list[Tensor], prefix: str, values: object, dtype: str) -> Tensor:
        array = as_type(values, dtype) if dtype else np.asarray(values)
        dtype = type_of(array)
        require(dtype in self.support.types, "the cell lacks the type")
        coarsest = dtype if dtype in FLOATS else "float64"
        leaves.append(Tensor(f"{prefix}{len(leaves)}", array.copy(), dtype, None, coarsest))
        return leaves[-1]

    def _with_named_inputs(
        self, signature: Signature, operands: Sequence[Tensor | None], named: dict[str, Any]
    ) -> tuple[Tensor | None, ...]:
        """Return the operands, with each named input in its place and no omitted one at the end."""
        inputs = list(operands)
        names = [slot.name for slot in signature.inputs]
        for name, value in named.items():
            require(name in names, f"the opset has no setting {name}")
            position = names.index(name)
            inputs += [None] * (position + 1 - len(inputs))
            if not isinstance(value, Tensor):
                value = self.constant(value, _setting_type(signature, position, inputs[0]))
            inputs[position] = value
        while inputs and inputs[-1] is None:
            inputs.pop()
        return tuple(inputs)


def _setting_type(signature: Signature, position: int, first: Tensor | None) -> str:
    slot = signature.inputs[position]
    if first and slot.variable == signature.inputs[0].variable:
        return first.dtype
    return "int64" if "int64" in slot.types else slot.types[0]
