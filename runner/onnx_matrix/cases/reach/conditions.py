"""Inputs that may turn a condition the other way."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.reach import signals
from onnx_matrix.cases.reach.features import Tracer
from onnx_matrix.cases.reach.first_sample import FirstSample
from onnx_matrix.cases.reach.goals import Candidate, Changes
from onnx_matrix.graph.attributes import array_of
from onnx_matrix.graph.flow import Flow
from onnx_matrix.graph.proto import bodies_of

_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_MEASURES = ("Shape", "Size")
_MAX_COMPARISONS = 8
_MAX_COMBINATIONS = 32
_MAX_SIZE = 4096
_MAX_GROWTH = 1 << 24


@dataclass(frozen=True)
class Conditions:
    flow: Flow
    first: FirstSample
    tracer: Tracer

    def candidates(self, conditions: list[str]) -> Iterator[Candidate]:
        """Yield samples that may give these values another combination of true and false."""
        for changes in self._changes(conditions):
            if changes:
                yield Candidate([changes])

    def inputs_behind(self, names: list[str]) -> list[str]:
        """Return the inputs from whose elements these values are computed."""
        return [name for name in self._values_behind(names) if name in self.first.tensors]

    def _changes(self, conditions: list[str]) -> Iterator[Changes]:
        """Yield a new value for one input at a time, then for several, then new sizes and scales."""
        sources = self.inputs_behind(conditions)
        options: dict[str, list[Array]] = defaultdict(list)
        sizes = []
        comparisons = self._comparisons(conditions)
        for compared, constant in comparisons:
            names = self.inputs_behind([compared])
            if not names and isinstance(constant, int):
                sizes += [constant, constant + 1, constant - 1]
            for name in names:
                options[name] += self._around(name, compared, constant)
        for name in sources:
            if self.first.tensors[name].dtype.kind in "biu":
                options[name] += [self.first.filled(name, 0), self.first.filled(name, 1)]
        for name, tensors in options.items():
            yield from ({name: tensor} for tensor in tensors)
        if len(options) > 1:
            for combination in itertools.islice(itertools.product(*options.values()), _MAX_COMBINATIONS):
                yield dict(zip(options, combination, strict=True))
        yield from self._element_by_element(comparisons)
        yield from self._with_sizes(sizes)
        yield from self._switches_with_even_sizes(sources)
        floats = [name for name in sources if name in self.first.floats]
        yield from signals.rescaled(self.first, floats)
        yield {name: self.first.filled(name, 0) for name in floats}

    def _values_behind(self, names: list[str]) -> list[str]:
        """Return these values and all whose elements they are computed from, the nearest first."""
        queue = list(names)
        seen = set(names)
        for name in queue:
            sources = self._sources_of(name)
            queue += [source for source in sources if source not in seen]
            seen.update(sources)
        return queue

    def _sources_of(self, name: str) -> list[str]:
        if name not in self.flow.producer:
            return self._loop_operands.get(name, [])
        number = self.flow.producer[name]
        return [] if self.flow.nodes[number].op_type in _MEASURES else self.flow.reads[number]

    @cached_property
    def _loop_operands(self) -> dict[str, list[str]]:
        """For each input of a Loop's or a Scan's body, the operand that it stands for."""
        operands = {}
        for node in self.flow.nodes:
            for body in bodies_of(node):
                for entry, name in zip(body.input, node.input, strict=False):
                    operands[entry.name] = [name]
        return operands

    def _element_by_element(self, comparisons: list[tuple[str, Any]]) -> Iterator[Changes]:
        """Yield samples for conditions on several elements of one input, each with its own constant."""
        constants = {}
        for compared, constant in comparisons:
            features = self.tracer.features_of(compared)
            if len(features) == 1 and features[0] and not isinstance(constant, str) and np.isfinite(constant):
                constants[features[0].place] = features[0].backward(np.array([constant], np.float64))
        constants = {place: value for place, value in constants.items() if not self._is_text(place[0])}
        if len(constants) < 2:
            return
        for steps in itertools.islice(
            itertools.product((0, 1, -1), repeat=len(constants)), _MAX_COMBINATIONS
        ):
            table = {place: constants[place] + step for place, step in zip(constants, steps, strict=True)}
            yield self.first.from_table(table)[0]

    def _is_text(self, name: str) -> bool:
        return bool(self.first.tensors[name].dtype.kind == "O")

    def _comparisons(self, conditions: list[str]) -> list[tuple[str, Any]]:
        """Return the nearest values that are compared with a constant, each with that constant."""
        comparisons = []
        for name in self._values_behind(conditions):
            if name not in self.flow.producer:
                continue
            node = self.flow.nodes[self.flow.producer[name]]
            if node.op_type in _COMPARISONS and len(node.input) == 2:
                for compared, other in itertools.permutations(node.input):
                    comparisons += [(compared, constant) for constant in self._constant(other)[:1]]
        return comparisons[:_MAX_COMPARISONS]

    def _constant(self, name: str) -> list[Any]:
        """Return the elements of a constant, perhaps behind a cast; none for any other value."""
        if name in self.flow.producer:
            node = self.flow.nodes[self.flow.producer[name]]
            if node.op_type in ("Cast", "CastLike", "Identity"):
                name = node.input[0]
        elements = array_of(self.flow.constant(name))
        return [] if elements is None else list(elements.tolist())

    def _around(self, name: str, compared: str, constant: Any) -> list[Array]:
        """Return versions of an input that put the compared value at the constant, above it and below it."""
        first = self.first
        tensor = first.tensors[name]
        if isinstance(constant, str) != self._is_text(name):
            return []
        if isinstance(constant, str):
            return [first.filled(name, constant), first.filled(name, constant + "x")]
        if not np.isfinite(constant):
            return []
        for feature in self.tracer.features_of(compared)[:1]:
            if feature and not feature.table and not feature.is_plain:
                constant = float(feature.backward(np.array(constant)))
        if tensor.dtype.kind != "f":
            return [first.filled(name, constant + step) for step in (0, 1, -1)]
        # The elements stay varied, and all lie on one side.
        distance = (np.abs(tensor.astype(np.float64)) + 0.5) * (abs(constant) / 4 or 1.0)
        above = first.fit(name, constant + distance)
        below = first.fit(name, constant - distance)
        if self._is_tested_for_equality(compared):
            return [first.filled(name, constant), above]
        return [above, below]

    def _is_tested_for_equality(self, name: str) -> bool:
        return any(node.op_type == "Equal" for node, _ in self.flow.consumers[name])

    def _free_sizes(self, first_axis: int) -> list[int]:
        sizes = set()
        for name, tensor in self.first.tensors.items():
            sizes |= {tensor.shape[axis] for axis in self.first.free_axes[name] if axis >= first_axis}
        return sorted(sizes)

    def _with_sizes(self, sizes: list[int]) -> Iterator[Changes]:
        largest = max((tensor.size for tensor in self.first.tensors.values()), default=0)
        for new in sizes:
            for old in self._free_sizes(0):
                if 0 < new <= _MAX_SIZE and largest * (new / old) ** 2 <= _MAX_GROWTH:
                    yield self.first.resized({old: new})

    def _switches_with_even_sizes(self, sources: list[str]) -> Iterator[Changes]:
        """Turn each switch, with all lengths made equal: without its cache, a decoder's mask is shorter."""
        lengths = self._free_sizes(1)
        for name in sources:
            tensor = self.first.tensors[name]
            if tensor.dtype.kind == "b" and tensor.size == 1 and len(lengths) > 1:
                turned = self.first.filled(name, not tensor.item())
                yield self.first.resized(dict.fromkeys(lengths, lengths[0])) | {name: turned}
