"""Searches one model's main graph for the fewest nodes that show a fault."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis import stretches
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.criterion import SubmodelTest, Trial
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search.subsets import smallest_subgraph
from onnx_matrix.diagnosis.submodels import Submodel, SubmodelRunner, discard, with_traits
from onnx_matrix.graph import checks
from onnx_matrix.graph.proto import pb
from onnx_matrix.graph.subgraphs import ShapeMode
from onnx_matrix.record import Record
from onnx_matrix.values import Values

# A submodel is taken to hang after this many times its time on the good cell.
_HANG_FACTOR = 50
_MIN_HANG_SECONDS = 3.0
# A submodel is a real gain if it has at most this share of the nodes of the best before it.
_REAL_GAIN = 0.9


class Reduced(Record):
    case: Case
    """With the good side's outputs as its expected ones."""
    nodes: tuple[Node, ...]
    probes: int
    minimal: bool
    hidden_by_exposing: bool = False
    golden: Case | None = None
    """For a pair of models, the same part of the golden."""
    golden_nodes: tuple[Node, ...] = ()
    inner_nodes: tuple[Node, ...] = ()
    original_nodes: int | None = None
    """The size of the user's model with its inner nodes, where those were searched."""


@dataclass
class Sides:
    """What the searches of one reduction share."""

    prober: Prober
    bad: Cell
    good: Cell
    cured: Cell | None
    beside: Cell | None
    """The bad cell, if it can run a submodel at the same time as the good one."""
    must_be_valid: bool
    """Some runtimes take models that ONNX's checker refuses; submodels of those cannot be held to it."""
    patience: float = math.inf
    """A search ends after this many probes in a row that gain little."""
    test_number: int | None = None
    """Which of the criterion's tests the user's model failed."""
    probes: int = 0


def failing_data_set(result: Result, case: Case) -> int:
    """Return the number of the first data set that differed or did not finish."""
    for region in result.verdict.wrong_regions:
        if region.difference:
            return region.difference.data_set
    if result.verdict.differences:
        return result.verdict.differences[0].data_set
    return min(len(result.outcome.outputs), len(case.data_sets) - 1)


def earlier_runs_to_try(result: Result, data_set: int) -> list[tuple[int, ...]]:
    """Return what a session may have to run before the failing data set, the simplest first."""
    if result.verdict.in_second_run:
        return [(data_set,)]
    if data_set == 0:
        return [()]
    return list(dict.fromkeys([(), (data_set,), (0,), (data_set - 1,), tuple(range(data_set))]))


class Reducer:
    """`wrong` names the outputs that show the fault, if it is one of values."""

    def __init__(self, sides: Sides, runner: SubmodelRunner, wrong: Sequence[str]) -> None:
        self.runner = runner
        self._sides = sides
        self._wrong = wrong
        self._fault = sides.prober.seen[sides.bad]
        self._graph = runner.graph
        self._shape_modes = runner.shape_modes()
        # No node makes a wrong output that is also an input.
        inputs = {port.name for port in runner.case.model.inputs}
        self._passed_through = [name for name in wrong if name in inputs]
        self._upstream = self._upstream_tensors()
        prober = sides.prober
        self._tests = prober.criterion.submodel_tests(
            prober.spec, self._fault, self._upstream, prober.checker.blobs
        )
        self._best: tuple[Submodel, ShapeMode] | None = None
        self._minimal = False
        self._last_gain = sides.probes

    @property
    def best(self) -> Submodel:
        """The smallest submodel that has shown the fault."""
        assert self._best
        return self._best[0]

    @property
    def has_outputs(self) -> bool:
        """Whether the bad cell runs the model to its end."""
        return self._fault.outcome.state == "ok"

    def search(self, starts: Sequence[frozenset[int]] = ()) -> bool:
        """Search until nothing can be removed, or time ends. False if not even the whole model fails.

        `starts` are sets of nodes to try before the whole. The search stays within the first that fails.
        """
        whole = frozenset(range(len(self._graph.nodes)))
        if self._passed_through and self._start_fails(frozenset()):
            self._minimal = True
            return True
        start = next(filter(self._start_fails, [*starts, whole]), None)
        if start is None:
            return False

        def fails(nodes: frozenset[int]) -> bool:
            self._sides.prober.budget.check()
            if self._sides.probes - self._last_gain >= self._sides.patience:
                raise OutOfTime
            return self._fails(nodes, self._test)

        with contextlib.suppress(OutOfTime):
            while (stretch := self._likely_stretch(start)) and fails(stretch):
                start = stretch
            smallest_subgraph(fails, self._graph.parents, among=start)
            self._minimal = not self.runner.missed_a_run
        return True

    def reduced(self) -> Reduced:
        """Return what the search found."""
        assert self._best
        submodel, shape_mode = self._best
        hidden = self._minimal and self._is_hidden_by_exposing(submodel, shape_mode, self._test)
        nodes = self.runner.describe(submodel.nodes)
        return Reduced(self._as_case(submodel, self._test), nodes, self._sides.probes, self._minimal, hidden)

    def on(self, model: "pb.ModelProto", inputs: Values) -> "Reducer | None":
        """Search a model that was made from the best submodel. Returns None if it lacks the fault."""
        sides = self._sides
        case = self.runner.as_case(model, inputs)
        last = len(case.data_sets) - 1
        runner = SubmodelRunner(
            sides.prober.checker, case, last, sides.good, self.runner.is_alone, range(last)
        )
        runner.missed_a_run = self.runner.missed_a_run
        reducer = Reducer(sides, runner, self._wrong_among([entry.name for entry in model.graph.output]))
        if reducer.search():
            return reducer
        self._minimal &= not runner.missed_a_run
        return None

    def try_edited(self, model: "pb.ModelProto", inputs: Values) -> Submodel | None:
        """Run a changed copy of the best submodel, with the same outputs. Return it if it has the fault."""
        self._sides.probes += 1
        # A change can make a loop endless.
        timeout = _enough_seconds(self.best)
        submodel = self.runner.run_whole(self.best.nodes, model, inputs, self._sides.beside, timeout)
        return submodel if submodel and self._shows_fault(submodel, self._test) else None

    @property
    def _test(self) -> SubmodelTest:
        assert self._sides.test_number is not None
        return self._tests[self._sides.test_number]

    def _start_fails(self, nodes: frozenset[int]) -> bool:
        """Whether these nodes fail. The first test that the user's model fails serves from then on."""
        if self._sides.test_number is not None:
            return self._fails(nodes, self._test)
        for number, test in enumerate(self._tests):
            if self._fails(nodes, test):
                self._sides.test_number = number
                return True
        return False

    def _likely_stretch(self, nodes: frozenset[int]) -> frozenset[int] | None:
        """Return a part of these failing nodes that is worth a probe, if one run can suggest one."""
        beside = self._sides.beside
        if beside is None or not self.has_outputs or len(nodes) < stretches.MIN_NODES:
            return None
        assert self._best
        _, shape_mode = self._best
        self._sides.prober.budget.check()
        self._sides.probes += 1
        return stretches.source_of_error(self.runner, nodes, shape_mode, beside, self._test)

    def _upstream_tensors(self) -> set[str]:
        """Return the tensors from which the wrong outputs are computed, those included."""
        tensors = set(self._passed_through)
        for number in self._graph.ancestors(self._wrong):
            tensors.update(self._graph.nodes[number].output)
        return tensors

    def _ends(self, nodes: frozenset[int], every: bool = False) -> list[str]:
        """Return the outputs of a submodel of these nodes."""
        return [*self._graph.ends(nodes, every), *self._passed_through]

    def _wrong_among(self, outputs: list[str]) -> Sequence[str]:
        """Return the outputs that may show the fault, of a model that was made from the best submodel."""
        if set(self._wrong).issubset(outputs):
            return self._wrong
        return [name for name in outputs if name in self._upstream or name not in self.best.outputs]

    def _fails(self, nodes: frozenset[int], test: SubmodelTest) -> bool:
        """Whether these nodes show the fault. The smallest submodel that does is kept."""
        self._sides.probes += 1
        shape_modes = self._shape_modes if self._graph.cuts(nodes) else self._shape_modes[:1]
        for shape_mode in shape_modes:
            submodel = self.runner.submodel(nodes, self._ends(nodes), shape_mode, self._sides.beside)
            if submodel and self._shows_fault(submodel, test):
                if self._best is None or len(nodes) <= _REAL_GAIN * len(self._best[0].nodes):
                    self._last_gain = self._sides.probes
                if self._best is None or len(nodes) <= len(self._best[0].nodes):
                    self._best = submodel, shape_mode
                return True
        return False

    def _shows_fault(self, submodel: Submodel, test: SubmodelTest) -> bool:
        if submodel.beside and test.rules_out(submodel.beside, submodel.outputs):
            return False
        case = self.runner.as_runnable_case(submodel.model, submodel.inputs, *submodel.runs)
        try:
            outcome = submodel.beside or self.runner.run_case(self._sides.bad, case, self._timeout(submodel))
            if test.rules_out(outcome, submodel.outputs):
                return False
            case = replace(with_traits(case, submodel.model), tolerance=test.tolerance)
            if not test.shows_fault(Trial(self._sides.bad, case, outcome)):
                return False
            return self._is_cured(case, test) and self._is_valid(submodel)
        finally:
            discard(case)

    def _is_cured(self, case: Case, test: SubmodelTest) -> bool:
        cured = self._sides.cured
        return cured is None or test.is_clear(Trial(cured, case, self.runner.run_case(cured, case)))

    def _is_valid(self, submodel: Submodel) -> bool:
        return not self._sides.must_be_valid or checks.is_valid(submodel.model)

    def _is_hidden_by_exposing(self, submodel: Submodel, shape_mode: ShapeMode, test: SubmodelTest) -> bool:
        """Whether the fault vanishes when every tensor of the submodel is an output."""
        tensors = self._ends(submodel.nodes, every=True)
        if len(tensors) <= len(submodel.outputs):
            return False
        exposed = self.runner.submodel(submodel.nodes, tensors, shape_mode, self._sides.beside)
        if exposed is None:
            return False
        case = self._as_case(exposed, test)
        try:
            outcome = exposed.beside or self.runner.run_case(self._sides.bad, case, self._timeout(exposed))
            return test.is_clear(Trial(self._sides.bad, case, outcome))
        finally:
            discard(case)

    def _as_case(self, submodel: Submodel, test: SubmodelTest) -> Case:
        case = self.runner.as_case(submodel.model, submodel.inputs, *submodel.runs)
        return replace(case, tolerance=test.tolerance)

    def _timeout(self, submodel: Submodel) -> float | None:
        """Return a shorter limit than the user's while a hang is reduced. The final case gets the user's."""
        whole = self._fault.outcome
        enough = _enough_seconds(submodel)
        return enough if whole.state == "timeout" and enough < whole.seconds else None


def _enough_seconds(submodel: Submodel) -> float:
    return max(_MIN_HANG_SECONDS, _HANG_FACTOR * submodel.seconds)
