"""The smallest part of a model that still fails on one cell and passes on another."""

import contextlib
import re
from dataclasses import dataclass, replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Node
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search.subsets import smallest_subgraph
from onnx_matrix.diagnosis.submodels import Submodel, SubmodelRunner, discard, judgeable
from onnx_matrix.execution import Outcome
from onnx_matrix.graph import checks
from onnx_matrix.graph.subgraphs import ShapeMode
from onnx_matrix.judging import Difference
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.judge import settings_for
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import Rule, Tolerance

# A part's error may be this many times smaller than the whole model's, and still be the same fault.
_FADING = 100
_PLAINLY_WRONG = 1e-3
_SHORTEST_TIMEOUT = 3.0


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


def failing_data_set(result: Result, count: int) -> int:
    differences = result.verdict.differences
    return differences[0].data_set if differences else min(len(result.outcome.outputs), count - 1)


def differences(case: Case, outcome: Outcome, blobs: Blobs) -> list[Difference]:
    """Of an outcome from a part's expected outputs, by the part's own tolerance."""
    settings = replace(
        settings_for(case, Tolerance(), blobs), looks=False, precision=outcome.ran.get("precision", "")
    )
    return compare(outcome.outputs, [case.data_sets[0].expected or {}], settings).differences


def stated_bounds(prober: Prober, result: Result) -> tuple[float, float] | None:
    """The atol and rtol by which the failing output was judged, if any."""
    settings = settings_for(prober.spec.case, prober.spec.tolerance, prober.checker.blobs)
    rule = (
        settings.tolerance.rule(result.verdict.differences[0].output)
        if result.verdict.differences
        else Rule()
    )
    return (rule.atol or 0.0, rule.rtol or 0.0) if rule.has_bounds else None


def _wording(outcome: Outcome) -> tuple[str, str, str]:
    """A failure without the names and numbers that change as a model shrinks."""
    words = re.sub(r"'[^']*'|\"[^\"]*\"|\{[^}]*\}|0x\w+|\d+(\.\d+)?", "", outcome.detail)
    return outcome.state, outcome.reason, "" if outcome.state == "timeout" else words


def _gave_the_same(outcome: Outcome, part: Submodel) -> bool:
    return outcome.state == "ok" and outcome.outputs == (part.outputs,)


def reduce(prober: Prober, bad: Cell, good: Cell, cured: Cell | None) -> Reduced | None:
    """`cured` is the bad cell with the guilty optimizers off: a part that it fails shows some other fault.

    None if not even the whole model shows the fault against the good cell.
    """
    reducer = _Reducer(prober, bad, good, cured)
    if not reducer.fails_whole():
        return None
    minimal = False
    with contextlib.suppress(OutOfTime):
        smallest_subgraph(reducer.fails, reducer.submodel_runner.graph.parents)
        minimal = not reducer.submodel_runner.missed_a_run
    return reducer.result(minimal)


class _Reducer:
    def __init__(self, prober: Prober, bad: Cell, good: Cell, cured: Cell | None) -> None:
        self._prober, self._bad, self._cured = prober, bad, cured
        self._first = prober.seen[bad]
        # One release takes a part alike at every level, so both sides can run it at once. Other runtimes
        # may need the output types that the good side's run gives, and a hang needs that run's time.
        at_once = (
            bad.with_options(opt=None) == good.with_options(opt=None) and self._first.status != "timeout"
        )
        self._beside = bad if at_once else None
        prober.checker.runner.warm([bad] * at_once)
        case = prober.spec.case
        self.submodel_runner = SubmodelRunner(
            prober.checker, case, failing_data_set(self._first, len(case.data_sets)), good
        )
        # Some runtimes take models that ONNX's checker refuses; parts of those cannot be held to it.
        self._must_be_valid = checks.is_valid(self.submodel_runner.graph.model)
        self._shape_modes = self.submodel_runner.shape_modes()
        # Elsewhere a difference is one that the user accepts, or another fault.
        wrong = [difference.output for difference in self._first.verdict.differences[:1]]
        graph = self.submodel_runner.graph
        self._upstream = {name for number in graph.ancestors(wrong) for name in graph.nodes[number].output}
        self._tolerance: tuple[float, float] | None = None
        self._least_error = 0.0
        self._probes = 0
        self._best: tuple[Submodel, ShapeMode] | None = None

    def fails_whole(self) -> bool:
        """By the default rule, which suits inner tensors, unless only the user's bounds show the fault."""
        whole = frozenset(range(len(self.submodel_runner.graph.nodes)))
        errors = [difference.error or 1.0 for difference in self._first.verdict.differences[:1]]
        self._least_error = min(max(errors, default=0.0) / _FADING, _PLAINLY_WRONG)
        if self._try(whole):
            return True
        self._tolerance, self._least_error = stated_bounds(self._prober, self._first), 0.0
        return self._try(whole)

    def fails(self, nodes: frozenset[int]) -> bool:
        self._prober.budget.check()
        return self._try(nodes)

    def _try(self, nodes: frozenset[int]) -> bool:
        self._probes += 1
        graph = self.submodel_runner.graph
        for shape_mode in self._shape_modes if graph.cuts(nodes) else self._shape_modes[:1]:
            part = self.submodel_runner.part(nodes, graph.ends(nodes), shape_mode, self._beside)
            if part and self._shows_the_fault(part):
                if self._best is None or len(nodes) <= len(self._best[0].nodes):
                    self._best = part, shape_mode
                return True
        return False

    def _as_case(self, part: Submodel) -> Case:
        return replace(
            self.submodel_runner.as_case(part.model, part.inputs, part.outputs), tolerance=self._tolerance
        )

    def _shows_the_fault(self, part: Submodel) -> bool:
        if part.beside and _gave_the_same(part.beside, part):
            return False
        case = self.submodel_runner.runnable(part.model, part.inputs, part.outputs)
        try:
            outcome = part.beside or self.submodel_runner.run_case(self._bad, case, self._patience(part))
            if _gave_the_same(outcome, part):
                return False
            case = replace(judgeable(case, part.model), tolerance=self._tolerance)
            return self._fails_alike(case, outcome) and self._is_cured(case) and self._is_valid(part)
        finally:
            discard(case)

    def _is_valid(self, part: Submodel) -> bool:
        return not self._must_be_valid or checks.is_valid(part.model)

    def _fails_alike(self, case: Case, outcome: Outcome) -> bool:
        first = self._first.outcome
        if first.state != "ok" or outcome.state != "ok":
            return _wording(outcome) == _wording(first)
        found = self._differences(case, outcome)
        return any(difference.error is None or difference.error > self._least_error for difference in found)

    def _patience(self, part: Submodel) -> float | None:
        """A hang is known long before the user's timeout, and the reduced case is then held to that."""
        first, enough = self._first.outcome, max(_SHORTEST_TIMEOUT, 50 * part.seconds)
        return enough if first.state == "timeout" and enough < first.seconds else None

    def _differences(self, case: Case, outcome: Outcome) -> list[Difference]:
        found = differences(case, outcome, self._prober.checker.blobs)
        return [d for d in found if not self._upstream or d.output in self._upstream]

    def _is_cured(self, case: Case) -> bool:
        if self._cured is None:
            return True
        outcome = self.submodel_runner.run_case(self._cured, case)
        return outcome.state == "ok" and not self._differences(case, outcome)

    def result(self, minimal: bool) -> Reduced:
        assert self._best
        part, shape_mode = self._best
        graph = self.submodel_runner.graph
        every = graph.ends(part.nodes, every=True)
        exposed = (
            self.submodel_runner.part(part.nodes, every, shape_mode)
            if minimal and len(every) > len(part.outputs)
            else None
        )
        hidden = False
        if exposed:
            case = self._as_case(exposed)
            outcome = self.submodel_runner.run_case(self._bad, case, self._patience(exposed))
            hidden = outcome.state == "ok" and not self._differences(case, outcome)
            discard(case)
        return Reduced(
            self._as_case(part), self.submodel_runner.describe(part.nodes), self._probes, minimal, hidden
        )
