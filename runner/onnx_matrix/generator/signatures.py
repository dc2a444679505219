"""What ONNX's schemas say about an operator at an opset, in a form that is quick to ask."""

import functools

import onnx

from onnx_matrix.generator.sample import TYPES
from onnx_matrix.record import Record

_SPELLINGS = {"float32": "float", "float64": "double"}


class Slot(Record):
    """An input or an output. Slots with the same `variable` have the same type."""

    name: str
    variable: str
    types: tuple[str, ...]


class Signature(Record):
    since: int
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    attributes: frozenset[str]

    def input(self, position: int) -> Slot:
        """Return the slot at a position. The last one stands for all that follow it."""
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output(self, position: int) -> Slot:
        return self.outputs[min(position, len(self.outputs) - 1)]


@functools.cache
def signature_of(operator: str, opset: int) -> Signature | None:
    """Return an operator's signature, or None if the opset lacks it or has deprecated it."""
    try:
        schema = onnx.defs.get_schema(operator, opset)
    except onnx.defs.SchemaError:
        return None
    if schema.deprecated:
        return None
    inputs = tuple(map(_slot, schema.inputs))
    outputs = tuple(map(_slot, schema.outputs))
    return Signature(schema.since_version, inputs, outputs, frozenset(schema.attributes))


def _slot(parameter: onnx.defs.OpSchema.FormalParameter) -> Slot:
    allowed = parameter.types
    types = tuple(name for name in TYPES if f"tensor({_SPELLINGS.get(name, name)})" in allowed)
    return Slot(parameter.name.lower(), parameter.type_str, types)
