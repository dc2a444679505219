"""Finds the smallest submodel that still fails on one cell and passes on another."""

import contextlib
from dataclasses import dataclass, replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.criterion import SubmodelTest, Trial
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search.subsets import smallest_subgraph
from onnx_matrix.diagnosis.submodels import Submodel, SubmodelRunner, discard, with_traits
from onnx_matrix.graph import checks
from onnx_matrix.graph.subgraphs import ShapeMode

# A submodel is taken to hang after this many times its time on the good cell.
_HANG_FACTOR = 50
_MIN_HANG_SECONDS = 3.0


@dataclass(frozen=True)
class Reduced:
    case: Case
    """With the good side's outputs as its expected ones."""
    nodes: tuple[Node, ...]
    probes: int
    minimal: bool
    hidden_by_exposing: bool = False
    golden: Case | None = None
    """For a pair of models, the same part of the golden."""
    golden_nodes: tuple[Node, ...] = ()


def failing_data_set(result: Result, case: Case) -> int:
    """Return the number of the first data set that differed or did not finish."""
    if result.verdict.differences:
        return result.verdict.differences[0].data_set
    return min(len(result.outcome.outputs), len(case.data_sets) - 1)


def reduce(prober: Prober, bad: Cell, good: Cell, cured: Cell | None) -> Reduced | None:
    """Return the smallest submodel with the fault, or None if not even the whole model shows it.

    `cured` is the bad cell with the guilty optimizers off: a submodel that it fails has some other fault.
    """
    return _Reducer(prober, bad, good, cured).reduce()


class _Reducer:
    def __init__(self, prober: Prober, bad: Cell, good: Cell, cured: Cell | None) -> None:
        self._prober = prober
        self._bad = bad
        self._cured = cured
        self._fault = prober.seen[bad]
        # One release takes a submodel alike at every level, so both sides can run it at once. Other runtimes
        # may need the output types that the good side's run gives, and a hang needs that run's time.
        self._beside = None
        if bad.with_options(opt=None) == good.with_options(opt=None) and self._fault.status != "timeout":
            self._beside = bad
            prober.checker.runner.warm([bad])
        case = prober.case_for(bad, good)
        self._runner = SubmodelRunner(prober.checker, case, failing_data_set(self._fault, case), good)
        self._graph = self._runner.graph
        # Some runtimes take models that ONNX's checker refuses; submodels of those cannot be held to it.
        self._must_be_valid = checks.is_valid(self._graph.model)
        self._shape_modes = self._runner.shape_modes()
        self._probes = 0
        self._best: tuple[Submodel, ShapeMode] | None = None

    def reduce(self) -> Reduced | None:
        test = self._test_that_the_whole_fails()
        if test is None:
            return None

        def fails(nodes: frozenset[int]) -> bool:
            self._prober.budget.check()
            return self._fails(nodes, test)

        minimal = False
        with contextlib.suppress(OutOfTime):
            smallest_subgraph(fails, self._graph.parents)
            minimal = not self._runner.missed_a_run
        assert self._best
        submodel, shape_mode = self._best
        hidden = minimal and self._is_hidden_by_exposing(submodel, shape_mode, test)
        nodes = self._runner.describe(submodel.nodes)
        return Reduced(self._as_case(submodel, test), nodes, self._probes, minimal, hidden)

    def _test_that_the_whole_fails(self) -> SubmodelTest | None:
        prober = self._prober
        tests = prober.criterion.submodel_tests(
            prober.spec, self._fault, self._upstream_tensors(), prober.checker.blobs
        )
        whole = frozenset(range(len(self._graph.nodes)))
        return next((test for test in tests if self._fails(whole, test)), None)

    def _upstream_tensors(self) -> set[str]:
        """Return the tensors from which the first wrong output is computed, itself included."""
        wrong = [difference.output for difference in self._fault.verdict.differences[:1]]
        tensors: set[str] = set()
        for number in self._graph.ancestors(wrong):
            tensors.update(self._graph.nodes[number].output)
        return tensors

    def _fails(self, nodes: frozenset[int], test: SubmodelTest) -> bool:
        """Whether these nodes show the fault. The smallest submodel that does is kept."""
        self._probes += 1
        shape_modes = self._shape_modes if self._graph.cuts(nodes) else self._shape_modes[:1]
        for shape_mode in shape_modes:
            submodel = self._runner.submodel(nodes, self._graph.ends(nodes), shape_mode, self._beside)
            if submodel and self._shows_fault(submodel, test):
                if self._best is None or len(nodes) <= len(self._best[0].nodes):
                    self._best = submodel, shape_mode
                return True
        return False

    def _shows_fault(self, submodel: Submodel, test: SubmodelTest) -> bool:
        if submodel.beside and test.rules_out(submodel.beside, submodel.outputs):
            return False
        case = self._runner.as_runnable_case(submodel.model, submodel.inputs, submodel.outputs)
        try:
            outcome = submodel.beside or self._runner.run_case(self._bad, case, self._timeout(submodel))
            if test.rules_out(outcome, submodel.outputs):
                return False
            case = replace(with_traits(case, submodel.model), tolerance=test.tolerance)
            if not test.shows_fault(Trial(self._bad, case, outcome)):
                return False
            return self._is_cured(case, test) and self._is_valid(submodel)
        finally:
            discard(case)

    def _is_cured(self, case: Case, test: SubmodelTest) -> bool:
        if self._cured is None:
            return True
        return test.is_clear(Trial(self._cured, case, self._runner.run_case(self._cured, case)))

    def _is_valid(self, submodel: Submodel) -> bool:
        return not self._must_be_valid or checks.is_valid(submodel.model)

    def _is_hidden_by_exposing(self, submodel: Submodel, shape_mode: ShapeMode, test: SubmodelTest) -> bool:
        """Whether the fault vanishes when every tensor of the submodel is an output."""
        tensors = self._graph.ends(submodel.nodes, every=True)
        if len(tensors) <= len(submodel.outputs):
            return False
        exposed = self._runner.submodel(submodel.nodes, tensors, shape_mode)
        if exposed is None:
            return False
        case = self._as_case(exposed, test)
        try:
            outcome = self._runner.run_case(self._bad, case, self._timeout(exposed))
            return test.is_clear(Trial(self._bad, case, outcome))
        finally:
            discard(case)

    def _as_case(self, submodel: Submodel, test: SubmodelTest) -> Case:
        case = self._runner.as_case(submodel.model, submodel.inputs, submodel.outputs)
        return replace(case, tolerance=test.tolerance)

    def _timeout(self, submodel: Submodel) -> float | None:
        """Return a shorter limit than the user's while a hang is reduced. The final case gets the user's."""
        whole = self._fault.outcome
        enough = max(_MIN_HANG_SECONDS, _HANG_FACTOR * submodel.seconds)
        return enough if whole.state == "timeout" and enough < whole.seconds else None
