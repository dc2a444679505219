"""A program that writes a fixed sample of the generator's models into a folder, in the test layout."""

import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from onnx_matrix import storage
from onnx_matrix.cases import suites
from onnx_matrix.generator import Sample, Support, growth, write_case
from onnx_matrix.generator.operators import OPERATORS
from onnx_matrix.generator.patterns import PATTERNS
from onnx_matrix.generator.sample import NEWEST_OPSET, TYPES, Array
from onnx_matrix.graph.proto import all_nodes

# A pattern has more ways to go wrong than an operator, and ONNX's node tests cover none of them.
_FOR_EACH_PATTERN = 8
_FOR_EACH_OPERATOR = 2
# A model gets strings, or a newer opset than most releases take, only if it cannot be had without.
# A dispute over strings would install every further witness, and few of those can run them.
_SUPPORTS = (Support(types=frozenset(TYPES) - {"string"}), Support(), Support(max_opset=NEWEST_OPSET))
_TURNS = 8


def build(folder: Path) -> None:
    """Write the cases and their indexes. With no expected outputs, each case gets a checked golden."""
    subjects = {}
    operators = {}
    for subject, sample in samples():
        write_case(sample, folder / sample.name, with_expected=False)
        subjects[sample.name] = subject
        operators[sample.name] = sorted({node.op_type for node in all_nodes(sample.model)})
    storage.save(folder / suites.INDEX, subjects)
    storage.save(folder / suites.OPERATORS_INDEX, operators)


def samples() -> Iterator[tuple[str, Sample]]:
    """Yield each sample, with the operator or the pattern that it starts from. Its name is its seed."""
    for operator in sorted(OPERATORS):
        draw = functools.partial(growth.sample_of_operator, operator)
        for number in range(_FOR_EACH_OPERATOR):
            yield operator, _best_drawn(draw, f"op-{operator}-{number}")
    for pattern in sorted(PATTERNS):
        draw = functools.partial(growth.sample_of_pattern, pattern)
        for number in range(_FOR_EACH_PATTERN):
            yield pattern, _best_drawn(draw, f"pattern-{pattern}-{number}")


def _best_drawn(draw: Callable[[str, Support, int], Sample | None], name: str) -> Sample:
    """Return the first sample whose outputs can show a fault, or else the first one."""
    for support in _SUPPORTS:
        dull = []
        for turn in range(_TURNS):
            sample = draw(name, support, turn)
            if sample and all(map(_is_telling, sample.expected.values())):
                return sample
            if sample:
                dull.append(sample)
        if dull:
            return dull[0]
    raise LookupError(f"every draw of {name} was rejected")


def _is_telling(output: Array) -> bool:
    """Whether an output is neither empty nor one value over and over."""
    return output.size == 1 or np.unique(output).size > 1


if __name__ == "__main__":
    build(Path(sys.argv[1]))
