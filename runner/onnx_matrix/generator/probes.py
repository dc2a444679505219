"""One-node models that tell which opsets and types a cell takes."""

from collections.abc import Collection

import onnx

from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.sample import NEWEST_OPSET, OLDEST_OPSET, TYPES, Sample, Support

# Models of any type need these, for their settings and their conditions.
_INDISPENSABLE = ("float32", "int64")
_SMALL = (0, 3)
# A cell that narrows a type would fail on every operator for that one reason, so it must keep these.
_OWN = {"float64": (1e60, 1e-60), "string": ("a", "bc")}
_WIDE_INTEGERS = "wide-integers"


def probes() -> list[Sample]:
    """Return a model for each opset, for each type, and for integers beyond int32."""
    for_opsets = [_probe(f"opset-{opset}", opset, "float32", _SMALL) for opset in _opsets()]
    for_types = [_probe(f"type-{dtype}", OLDEST_OPSET, dtype, _OWN.get(dtype, _SMALL)) for dtype in TYPES]
    return [*for_opsets, *for_types, _probe(_WIDE_INTEGERS, OLDEST_OPSET, "int64", (2**40 + 1, -(2**40)))]


def support_from(passed: Collection[str]) -> Support:
    """Return what a cell takes, from the names of the probes that it ran correctly."""
    opsets = [opset for opset in _opsets() if f"opset-{opset}" in passed]
    types = [dtype for dtype in TYPES if f"type-{dtype}" in passed]
    newest = max(opsets, default=OLDEST_OPSET)
    return Support(newest, frozenset([*types, *_INDISPENSABLE]), _WIDE_INTEGERS in passed)


def _opsets() -> range:
    return range(OLDEST_OPSET, min(NEWEST_OPSET, onnx.defs.onnx_opset_version()) + 1)


def _probe(name: str, opset: int, dtype: str, values: tuple[object, object]) -> Sample:
    graph = Builder(name, Support(), opset)
    graph.need_opset(opset)
    first, second = values
    graph.node(
        "Transpose", graph.input([[first, first, second], [second, first, second]], dtype), perm=[1, 0]
    )
    return assemble(graph, name, varied=False)
