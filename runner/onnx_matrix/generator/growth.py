"""Grows a graph from the tables of operators and patterns."""

import functools
import itertools
from collections.abc import Callable, Sequence

import onnx

from onnx_matrix.generator.assembly import assemble
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.dice import Dice
from onnx_matrix.generator.operators import OPERATORS, apply, apply_any, weighted_names
from onnx_matrix.generator.operators.entry import fresh_operand
from onnx_matrix.generator.patterns import PATTERNS
from onnx_matrix.generator.rounding_errors import require_comparable
from onnx_matrix.generator.sample import NEWEST_OPSET, OLDEST_OPSET, OPSETS, Sample, Support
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
        if dice.chance(0.5):
            sample = sample_of_pattern(dice.choice(sorted(PATTERNS)), name, support, turn)
        else:
            sample = sample_of_operator(dice.choice(weighted_names()), name, support, turn)
        if sample:
            return sample
    raise AssertionError("unreachable")


def sample_of_pattern(pattern: str, name: str, support: Support, turn: int = 0) -> Sample | None:
    """Return a sample that starts with this pattern, or None if every draw is rejected."""

    def build(graph: Builder) -> Sample:
        PATTERNS[pattern](graph)
        _extend(graph, graph.choice(_AFTER_PATTERN))
        return assemble(graph, name, pattern)

    return _first_accepted(build, f"{name}/{turn}", support, OPSETS)


def sample_of_operator(operator: str, name: str, support: Support, turn: int = 0) -> Sample | None:
    """Return a sample that starts with this operator, or None if every draw is rejected."""

    def build(graph: Builder) -> Sample:
        apply(graph, operator, fresh_operand(graph, operator, OPERATORS[operator]))
        _extend(graph, graph.choice(_AFTER_OPERATOR))
        return assemble(graph, name)

    return _first_accepted(build, f"{name}/{turn}", support, _opsets_with(operator))


def _first_accepted(
    build: Callable[[Builder], Sample], key: str, support: Support, opsets: Sequence[int]
) -> Sample | None:
    newest = max(OLDEST_OPSET, min(support.max_opset, NEWEST_OPSET, onnx.defs.onnx_opset_version()))
    taken = [opset for opset in opsets if opset <= newest]
    if not taken:
        return None
    for draw in range(_DRAWS):
        graph = Builder(f"{key}/{draw}", support, newest)
        # The higher of two, as most models in use have a recent opset.
        graph.opset = max(graph.choice(taken), graph.choice(taken))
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
        graph.attempt(lambda: _expose(graph, graph.choice(graph.results)))


def _add_any(graph: Builder) -> None:
    if graph.chance(0.1):
        _repeat(graph)
    elif graph.chance(0.75):
        apply_any(graph, graph.choice(graph.results[-1:]))
    else:
        apply_any(graph, graph.choice(graph.inputs[:1] + graph.results))


def _expose(graph: Builder, tensor: Tensor) -> None:
    require_comparable(tensor)
    graph.output(tensor)


def _repeat(graph: Builder) -> None:
    """Add a node again, or the same operator on the same operand with other settings, and consume both."""
    step = graph.choice(graph.steps)
    first = next(tensor for tensor in graph.results if tensor.name == step.node.output[0])
    if step.operator in OPERATORS and graph.chance(0.6):
        second = apply(graph, step.operator, step.given()[0])
    else:
        second = graph.nodes(step.operator, len(step.node.output), *step.operands, **step.attributes)[0]
    # A runtime does not merge nodes whose results are outputs.
    for tensor in (first, second):
        require_comparable(graph.node("Unsqueeze", tensor, axes=[0]))


@functools.cache
def _opsets_with(operator: str) -> list[int]:
    return [opset for opset in OPSETS if signature_of(operator, opset)]
