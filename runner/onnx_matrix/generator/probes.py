"""One-node models that tell which opsets and types a cell takes."""

from collections.abc import Collection

import onnx

from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.sample import NEWEST_OPSET, OLDEST_OPSET, TYPES, Sample, Support

# Models of any type need these, for their settings and their conditions.
_INDISPENSABLE = ("float32", "int64")


def probes() -> list[Sample]:
    """Return a model for each opset and for each type."""
    for_opsets = [_probe(f"opset-{opset}", opset, "float32") for opset in _opsets()]
    return for_opsets + [_probe(f"type-{dtype}", OLDEST_OPSET, dtype) for dtype in TYPES]


def support_from(passed: Collection[str]) -> Support:
    """Return what a cell takes, from the names of the probes that it ran correctly."""
    opsets = [opset for opset in _opsets() if f"opset-{opset}" in passed]
    types = [dtype for dtype in TYPES if f"type-{dtype}" in passed]
    return Support(max(opsets, default=OLDEST_OPSET), frozenset([*types, *_INDISPENSABLE]))


def _opsets() -> range:
    return range(OLDEST_OPSET, min(NEWEST_OPSET, onnx.defs.onnx_opset_version()) + 1)


def _probe(name: str, opset: int, dtype: str) -> Sample:
    graph = Builder(name, Support(), opset)
    graph.need_opset(opset)
    graph.node("Transpose", graph.input(graph.array(dtype, (2, 3))), perm=[1, 0])
    return assemble(graph, name, varied=False)
