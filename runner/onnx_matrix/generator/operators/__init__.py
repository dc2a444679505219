"""The table of operators. Each module has the entries of one family."""

import functools

from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.operators import (
    algebra,
    elementwise,
    image_samples,
    indices,
    layout,
    networks,
    quantised,
    reductions,
    signals,
    windows,
)
from onnx_matrix.generator.operators.entry import Entry
from onnx_matrix.generator.rounding_errors import require_comparable
from onnx_matrix.generator.signatures import signature_of
from onnx_matrix.generator.tensor import Tensor, require

OPERATORS: dict[str, Entry] = {
    **algebra.ENTRIES,
    **elementwise.ENTRIES,
    **indices.ENTRIES,
    **layout.ENTRIES,
    **networks.ENTRIES,
    **quantised.ENTRIES,
    **reductions.ENTRIES,
    **image_samples.ENTRIES,
    **signals.ENTRIES,
    **windows.ENTRIES,
}


def apply(graph: Builder, operator: str, operand: Tensor) -> Tensor:
    """Add an operator of the table with drawn settings, and return the last result that this adds."""
    entry = OPERATORS[operator]
    require(operand.rank in entry.ranks and (operand.size or entry.takes_empty), "the operand does not fit")
    known = len(graph.results)
    entry.add(graph, operator, operand)
    for result in graph.results[known:]:
        require_comparable(result)
    return graph.results[-1]


def apply_any(graph: Builder, operand: Tensor) -> Tensor:
    """Apply one of the operators that usually take such a tensor."""
    return apply(graph, graph.choice(_taking(operand.dtype, operand.rank, graph.opset)), operand)


@functools.cache
def weighted_names() -> list[str]:
    """Return each operator's name as many times as its weight."""
    names = []
    for name, entry in sorted(OPERATORS.items()):
        names += [name] * entry.weight
    return names


@functools.cache
def _taking(dtype: str, rank: int, opset: int) -> list[str]:
    present = [name for name in weighted_names() if signature_of(name, opset)]
    return [name for name in present if dtype in OPERATORS[name].types and rank in OPERATORS[name].ranks]
