"""Grows a graph from the tables of operators and patterns."""

import functools
import itertools
from collections.abc import Callable

import onnx

from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.dice import Dice
from onnx_matrix.generator.operators import OPERATORS
from onnx_matrix.generator.operators.entry import fresh_operand
from onnx_matrix.generator.patterns import PATTERNS
from onnx_matrix.generator.rounding import allowed_difference
from onnx_matrix.generator.sample import NEWEST_OPSET, OLDEST_OPSET, Sample, Support
from onnx_matrix.generator.signatures import signature_of
from onnx_matrix.generator.tensor import Rejected, Tensor

# How many operators follow the first one, and how many follow a pattern.
_AFTER_OPERATOR = (0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 6)
_AFTER_PATTERN = (0, 0, 0, 0, 1, 1, 2)
# A subject keeps its turn for this many draws, so that one with many constraints is not crowded out.
_DRAWS = 12


def generate(seed: int, number: int, support: Support = Support()) -> Sample:  # noqa: B008 (it is frozen)
    """Return the sample of this number. The same arguments give the same bytes."""
    name = f"seed{seed}-{number}"
    dice = Dice(name, support)
    for turn in itertools.count():
        if PATTERNS and dice.chance(0.5):
            sample = sample_of_pattern(dice.choice(sorted(PATTERNS)), name, support, turn)
        else:
            sample = sample_of_operator(dice.choice(_weighted_operators()), name, support, turn)
        if sample:
            return sample
    raise AssertionError("unreachable")


def sample_of_pattern(pattern: str, name: str, support: Support, turn: int = 0) -> Sample | None:
    """Return a sample that starts with this pattern, or None if every draw is rejected."""

    def build(graph: Builder) -> Sample:
        PATTERNS[pattern](graph)
        _extend(graph, graph.choice(_AFTER_PATTERN))
        return assemble(graph, name, pattern)

    return _first_accepted(build, f"{name}/{turn}", support, OLDEST_OPSET)


def sample_of_operator(operator: str, name: str, support: Support, turn: int = 0) -> Sample | None:
    """Return a sample that starts with this operator, or None if every draw is rejected."""

    def build(graph: Builder) -> Sample:
        _apply(graph, operator, fresh_operand(graph, operator, OPERATORS[operator]))
        _extend(graph, graph.choice(_AFTER_OPERATOR))
        return assemble(graph, name)

    return _first_accepted(build, f"{name}/{turn}", support, _first_opset(operator))


def _first_accepted(
    build: Callable[[Builder], Sample], key: str, support: Support, oldest: int
) -> Sample | None:
    newest = max(OLDEST_OPSET, min(support.max_opset, NEWEST_OPSET, onnx.defs.onnx_opset_version()))
    if oldest > newest:
        return None
    for draw in range(_DRAWS):
        graph = Builder(f"{key}/{draw}", support, newest)
        # The higher of two, as most models in use have a recent opset.
        graph.opset = max(graph.integer(oldest, newest), graph.integer(oldest, newest))
        try:
            return build(graph)
        except Rejected:
            continue
    return None


def _extend(graph: Builder, count: int) -> None:
    """Add up to `count` operators, and at times make an intermediate result an output too."""
    for _ in range(count):
        for _ in range(3):
            if graph.attempt(lambda: _add_any(graph)):
                break
    if len(graph.results) > 1 and graph.chance(0.15):
        graph.attempt(lambda: graph.output(_comparable(graph.choice(graph.results))))


def _add_any(graph: Builder) -> None:
    if graph.chance(0.1):
        _repeat(graph)
        return
    operand = graph.results[-1] if graph.chance(0.75) else graph.choice(graph.inputs[:1] + graph.results)
    _apply(graph, graph.choice(_operators_taking(operand.dtype, operand.rank, graph.opset)), operand)


def _repeat(graph: Builder) -> None:
    """Add a node again, or the same operator on the same operand with other settings, and consume both."""
    step = graph.choice(graph.steps)
    first = next(tensor for tensor in graph.results if tensor.name == step.node.output[0])
    if step.operator in OPERATORS and graph.chance(0.6):
        known = len(graph.results)
        entry = OPERATORS[step.operator]
        entry.require_fit(step.given()[0])
        _apply(graph, step.operator, step.given()[0])
        second = graph.results[known]
    else:
        second = graph.nodes(step.operator, len(step.node.output), *step.operands, **step.attributes)[0]
    # A runtime does not merge nodes whose results are outputs.
    for tensor in (first, second):
        _comparable(graph.node("Unsqueeze", tensor, axes=[0]))


def _apply(graph: Builder, operator: str, operand: Tensor) -> None:
    known = len(graph.results)
    entry = OPERATORS[operator]
    entry.require_fit(operand)
    entry.add(graph, operator, operand)
    for result in graph.results[known:]:
        _comparable(result)


def _comparable(tensor: Tensor) -> Tensor:
    """Return the tensor, or reject it if it would not do as an output."""
    if tensor.error is not None:
        allowed_difference(tensor)
    return tensor


@functools.cache
def _weighted_operators() -> list[str]:
    names = []
    for name, entry in sorted(OPERATORS.items()):
        names += [name] * entry.weight
    return names


@functools.cache
def _operators_taking(dtype: str, rank: int, opset: int) -> list[str]:
    present = [name for name in _weighted_operators() if signature_of(name, opset)]
    return [name for name in present if dtype in OPERATORS[name].types and rank in OPERATORS[name].ranks]


@functools.cache
def _first_opset(operator: str) -> int:
    opsets = range(OLDEST_OPSET, NEWEST_OPSET + 1)
    return next((opset for opset in opsets if signature_of(operator, opset)), NEWEST_OPSET + 1)
