"""Finds where two model files first differ, such as an original and its optimised copy.

The tensors that both models name are compared one at a time, each as the only output of its ancestors, so
that no fusion is prevented by exposing what lies inside it.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import arrays
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.budget import Budget, OutOfTime
from onnx_matrix.diagnosis.failure import any_beyond, differences_from_expected, stated_bounds
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced, failing_data_set
from onnx_matrix.diagnosis.submodels import Submodel, SubmodelRunner, discard
from onnx_matrix.evidence.goldens import with_model_file
from onnx_matrix.execution import Outcome
from onnx_matrix.graph import subgraphs
from onnx_matrix.graph.subgraphs import Graph, ShapeMode
from onnx_matrix.judging import Verdict
from onnx_matrix.judging.judge import NOISE_FACTOR
from onnx_matrix.values import PLAIN_FLOATS, Value, Values

# A submodel that makes this share of the whole error on its own is taken to be its source.
_LARGE_SHARE = 0.25


def locate(prober: Prober, bad: Cell, trusted: Cell) -> Reduced | None:
    """Return the first nodes in which the model and its golden model differ.

    Returns None if they do not differ in a tensor that both have.
    """
    fault = prober.seen[bad]
    if not fault.verdict.differences:
        return None
    if fault.verdict.wrong_regions and (reduced := _locate_in_region(prober, fault, trusted)):
        return reduced
    pair = _ModelPair(prober, fault, trusted)
    output = fault.verdict.differences[0].output
    if output not in pair.shared:
        return None
    for floor in _floors(fault.verdict):
        pair.floor = floor
        tensor, suspects = _first_difference(pair, output, prober.budget)
        stop = set(pair.shared_above(tensor)) - set(suspects)
        reduced = pair.reduce(tensor, stop, minimal=not suspects)
        if reduced:
            return reduced
    # The difference can need the exact tensors of its own model, so the cut is dropped if it loses it.
    return pair.reduce(tensor, set(), minimal=False)


def _locate_in_region(prober: Prober, fault: Result, trusted: Cell) -> Reduced | None:
    """Search only the first wrong region of a quantised model, with the same cuts given to both models."""
    region = fault.verdict.wrong_regions[0]
    pair = _ModelPair(prober, fault, trusted)
    if region.tensor not in pair.shared or not pair.start_from(region.inputs):
        return None
    tensor, suspects = _first_difference(pair, region.tensor, prober.budget)
    return pair.reduce(tensor, set(pair.shared_above(tensor)) - set(suspects), minimal=not suspects)


def _floors(verdict: Verdict) -> list[float]:
    """Return the errors to search above, largest first.

    A float16 or quantised copy differs a little everywhere. So look first for a submodel that makes much of
    the error on its own, then for one that exceeds the noise, and only then for any difference.
    """
    error = verdict.differences[0].error or 0.0
    noise = verdict.noise or 0.0
    floors = {floor for floor in (error * _LARGE_SHARE, NOISE_FACTOR * noise) if floor < error}
    return sorted({*floors, 0.0}, reverse=True)


def _first_difference(pair: "_ModelPair", tensor: str, budget: Budget) -> tuple[str, list[str]]:
    """Return the earliest tensor that differs, and those above it that there was no time to clear."""
    # Invariant: `tensor` differs, and of its shared ancestors only `suspects` may.
    suspects = pair.shared_above(tensor)
    with contextlib.suppress(OutOfTime):
        while suspects:
            budget.check()
            middle = suspects[len(suspects) // 2]
            differs = pair.differs(middle)
            if differs is None:
                pair.shared.discard(middle)
                suspects.remove(middle)
            elif differs:
                tensor = middle
                suspects = [name for name in pair.shared_above(middle) if name in suspects]
            else:
                clean = {middle, *pair.shared_above(middle)}
                suspects = [name for name in suspects if name not in clean]
    return tensor, suspects


class _ModelPair:
    """The case's model on the failing cell, beside the golden model on the trusted cell."""

    def __init__(self, prober: Prober, fault: Result, trusted: Cell) -> None:
        checker = prober.checker
        spec = prober.spec
        data_set = failing_data_set(fault, spec.case)
        case = replace(spec.case, tolerance=stated_bounds(spec, fault, checker.blobs))
        self._tested = SubmodelRunner(checker, case, data_set, fault.cell)
        golden_case = with_model_file(spec.case, Path(spec.golden.path))
        self._golden = SubmodelRunner(checker, golden_case, data_set, trusted)
        self._blobs = checker.blobs
        self._inputs = dict(self._tested.known)
        # Each tensor as the golden computes it, in the tested model's type.
        self._golden_values: Values = {}
        self._given: set[str] = set()
        self._probes = 0
        witness = prober.golden.witness
        self._draw_alike = witness is not None and witness.generator == fault.outcome.generator
        self.shared = self._tested.graph.producer.keys() & self._golden.graph.producer.keys()
        self.floor = 0.0
        """An error up to this is no difference."""

    def start_from(self, tensors: Sequence[str]) -> bool:
        """Give both models the golden's values of these tensors, as inputs. False if they cannot be had."""
        if any(self.differs(name) is None for name in tensors):
            return False
        self._inputs |= {name: self._golden_values[name] for name in tensors}
        self._tested.known = dict(self._inputs)
        self._given = set(tensors)
        return True

    def shared_above(self, tensor: str) -> list[str]:
        """Return the tensors from which both models compute this one, in the tested model's order."""
        in_golden = self.shared.intersection(_tensors_above(self._golden.graph, tensor, self._given))
        return [name for name in _tensors_above(self._tested.graph, tensor, self._given) if name in in_golden]

    def differs(self, tensor: str) -> bool | None:
        """Whether the models differ in this tensor. None if the name does not mean the same in both."""
        self._probes += 1
        tested = _submodel_for(self._tested, tensor, self._given)
        golden = _submodel_for(self._golden, tensor, self._given)
        if not tested or not golden or not _are_alike(tested.outputs[tensor], golden.outputs[tensor]):
            return None
        self._golden.known |= golden.outputs
        expected = self._cast(golden.outputs[tensor], tested.outputs[tensor].dtype)
        self._golden_values[tensor] = expected
        case = self._tested.as_case(tested.model, tested.inputs, {tensor: expected})
        discard(case)
        return self._is_wrong(case, tested)

    def reduce(self, tensor: str, stop: set[str], minimal: bool) -> Reduced | None:
        """Cut both models from the tensors in `stop` down to `tensor`. None if that loses the difference."""
        stop, cuts = self._common_cut(tensor, stop)
        self._tested.known = self._inputs | {name: self._golden_values[name] for name in cuts if name in stop}
        tested = _submodel_for(self._tested, tensor, stop | self._given)
        golden = _submodel_for(self._golden, tensor, stop | self._given)
        if not tested or not golden:
            return None
        self._match_ports(tested, golden, tensor)
        inputs = golden.inputs | tested.inputs
        outcome = self._golden.run_trusted(golden.model, inputs)
        if outcome.state != "ok":
            return None
        case = self._tested.as_case(tested.model, inputs, outcome.outputs[0])
        if not self._is_wrong(case, tested):
            return None
        return Reduced(
            replace(case, generator=case.generator if self._draw_alike else ""),
            self._tested.describe(tested.nodes),
            self._probes,
            minimal,
            golden=self._golden.as_case(golden.model, inputs, outcome.outputs[0]),
            golden_nodes=self._golden.describe(golden.nodes),
        )

    def _common_cut(self, tensor: str, stop: set[str]) -> tuple[set[str], list[str]]:
        """Move the cut up past each tensor that cannot serve both models. Return `stop` and the cut."""
        while True:
            cuts = []
            for graph in (self._tested.graph, self._golden.graph):
                cuts += graph.cuts(graph.ancestors([tensor], stop | self._given))
            unfit = {name for name in dict.fromkeys(cuts) if name in stop and self.differs(name) is not False}
            if not unfit:
                return stop, cuts
            stop = stop - unfit

    def _match_ports(self, tested: Submodel, golden: Submodel, tensor: str) -> None:
        """Change the submodels so that one set of inputs and expected outputs serves both."""
        got = tested.outputs[tensor]
        expected = golden.outputs[tensor]
        ports = list(tested.model.graph.input)
        if _are_alike(got, expected) and self._cast(expected, got.dtype).dtype == got.dtype:
            ports += tested.model.graph.output
        subgraphs.fit(golden.model, ports)
        subgraphs.share_inputs(tested.model, golden.model)
        subgraphs.share_inputs(golden.model, tested.model)

    def _cast(self, value: Value, dtype: str) -> Value:
        # A value that the type cannot hold stays as it is, so that a copy's overflow is a difference.
        return arrays.cast_floats(value, dtype, self._blobs, may_overflow=False)

    def _is_wrong(self, case: Case, tested: Submodel) -> bool:
        outcome = Outcome("ok", (tested.outputs,), generator=case.generator if self._draw_alike else "")
        differences = differences_from_expected(case, outcome, self._blobs)
        return any_beyond(differences, self.floor)


def _submodel_for(runner: SubmodelRunner, tensor: str, stop: set[str]) -> Submodel | None:
    return runner.submodel(runner.graph.ancestors([tensor], stop), [tensor], ShapeMode())


def _are_alike(got: Value, golden: Value) -> bool:
    """Whether two values have the same shape and type, except for a float's precision."""
    if {got.dtype, golden.dtype} <= PLAIN_FLOATS:
        return got.shape == golden.shape
    return got.describe() == golden.describe()


def _tensors_above(graph: Graph, tensor: str, stop: set[str]) -> list[str]:
    above = graph.ancestors([tensor], stop) - {graph.producer[tensor]}
    return [name for number in sorted(above) for name in graph.nodes[number].output]
