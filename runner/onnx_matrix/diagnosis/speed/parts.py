"""Finds the operators that account for a loss, and the smallest submodel that shows it."""

from collections import Counter

from onnx_matrix.cases.rollouts import wholes
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import reduction
from onnx_matrix.diagnosis.findings import Account
from onnx_matrix.diagnosis.reducer import Reduced, Reducer, Sides
from onnx_matrix.diagnosis.search.subsets import smallest_set
from onnx_matrix.diagnosis.speed import losses
from onnx_matrix.diagnosis.speed.slowdown import Slowdown
from onnx_matrix.diagnosis.speed.timings import Timings
from onnx_matrix.diagnosis.submodels import SubmodelRunner, discard
from onnx_matrix.execution.speed import Ratio, data_sets
from onnx_matrix.execution.speed.phrases import figure
from onnx_matrix.execution.speed.ratios import SLIGHT
from onnx_matrix.graph import checks

# A loss that is spread over many nodes has no sharp smallest model, and each probe is a measurement.
_PATIENCE = 20
_MARGIN = 2
_MAX_NAMED = 6


class PartSearch:
    """Times parts of the model on the cell `bad`, against the baseline. `whole` is the model's own ratio."""

    def __init__(self, timings: Timings, bad: Cell, whole: Ratio) -> None:
        self._timings = timings
        self._prober = timings.prober
        self._bad = bad
        self._whole = whole
        self._runner = self._new_runner()
        self._graph = self._runner.graph
        self._suspects = frozenset(range(len(self._graph.nodes)))

    def account(self) -> Account | None:
        """Return the fewest operators whose nodes hold most of the loss. None if the model has only one."""
        counts = Counter(node.op_type for node in self._graph.nodes)
        if len(counts) < 2:
            return None
        ratios: dict[frozenset[str], Ratio | None] = {}

        def holds(operators: frozenset[str]) -> bool:
            if len(operators) == len(counts):
                return True
            self._prober.budget.check()
            ratio = ratios[operators] = self._time(self._nodes_of(operators))
            return ratio is not None and losses.holds_most(ratio, self._whole)

        guilty = smallest_set(holds, list(counts))
        self._suspects = self._nodes_of(guilty)
        operators = {name: count for name, count in counts.most_common() if name in guilty}
        return Account(self._summary(operators, ratios.get(guilty)), operators, ratios.get(guilty))

    def reduce(self) -> Reduced | None:
        """Return the smallest submodel found that is worse, or None if not even the whole model is."""
        prober = self._prober.judged_by(Slowdown(self._timings, (self._whole.measure,), self._least_loss()))
        must_be_valid = checks.is_valid(self._graph.model)
        sides = Sides(prober, self._bad, self._timings.baseline, None, None, must_be_valid, _PATIENCE)
        reducer = Reducer(sides, self._runner, wrong=[])
        if not reducer.search([self._suspects]):
            return None
        return reduction.finish(reducer, prober.budget)

    def _least_loss(self) -> float:
        """Return what a submodel must lose. One of many equal nodes will do, and a trivial one will not."""
        most = losses.MOST * losses.loss_of(self._whole)
        # A search would otherwise end at a loss that is only just not slight, and is so the next time.
        beyond_slight = min(most, _MARGIN * SLIGHT[self._whole.measure])
        return max(most / max(1, len(self._suspects)), beyond_slight)

    def _new_runner(self) -> SubmodelRunner:
        """Return a runner on the data set that fared worst, or else on the largest."""
        prober = self._prober
        baseline = self._timings.baseline
        case = prober.case_for(baseline, self._bad)
        names = [data_set.name for data_set in case.data_sets]
        number = names.index(self._whole.data_set) if self._whole.data_set else data_sets.to_time(case)[0]
        if case.has_steps:
            case = wholes.on_their_own(
                case, [number], prober.seen[baseline].outcome.outputs, prober.checker.blobs
            )
            number = 0
        return SubmodelRunner(prober.checker, case, number, baseline)

    def _nodes_of(self, operators: frozenset[str]) -> frozenset[int]:
        return frozenset(number for number, node in enumerate(self._graph.nodes) if node.op_type in operators)

    def _time(self, nodes: frozenset[int]) -> Ratio | None:
        runner = self._runner
        # With the model's dynamic dimensions kept, so that no more is folded away than there.
        submodel = runner.submodel(nodes, self._graph.ends(nodes), runner.shape_modes()[-1])
        if submodel is None:
            return None
        case = runner.as_runnable_case(submodel.model, submodel.inputs)
        try:
            return self._timings.once(self._whole.measure, case, self._bad, self._timings.baseline)
        finally:
            discard(case)

    def _summary(self, operators: dict[str, int], ratio: Ratio | None) -> str:
        names = [f"{count:,} {name}" for name, count in operators.items()]
        named = ", ".join(names[:_MAX_NAMED])
        if len(names) > _MAX_NAMED:
            named += " and more"
        if ratio is None:
            return f"No fewer than all of them were found to hold most of the loss: {named}."
        measure = self._whole.measure
        part = figure(measure, losses.loss_of(ratio))
        whole = figure(measure, losses.loss_of(self._whole))
        return f"{named}. Alone, that part loses about {part}; the whole model loses {whole}."
