"""Runs a model on a witness that lacks some of its operators, with ONNX Runtime standing in for those.

ONNX Runtime gets the witness's own tensors as operands, so no other fault of its can reach the outputs.
"""

import bisect
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, DataSet, models
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import first_runs, inner_tensors
from onnx_matrix.evidence.panel import REFUSALS
from onnx_matrix.evidence.runner import UNOPTIMISED, WITNESS_SECONDS, EvidenceRunner
from onnx_matrix.execution import Outcome, integrity
from onnx_matrix.graph import external_data, products, stages
from onnx_matrix.graph.proto import all_nodes, bodies_of, pb
from onnx_matrix.graph.stages import Stage, operator_name
from onnx_matrix.record import Record
from onnx_matrix.values import PLAIN_FLOATS, Value, Values

# How many operators may turn out to be lacking only when they run.
_MAX_SEARCHES = 4
# A search runs parts of a stage about ten times, so it is for stages that fail within this many seconds.
_SEARCH_SECONDS = 3.0

# By name, a value in each data set.
_Tensors = dict[str, list[Value]]


class Patched(Record):
    """A witness's run around the operators that it lacks."""

    outcome: Outcome
    lacking: tuple[str, ...]
    wrapped: tuple[str, ...]
    """The other operators of each If, Loop or Scan that holds one of those, and so was handed over whole."""


def whole_model(case: Case) -> "pb.ModelProto":
    """Return the case's model with its functions and its external data inlined."""
    proto = models.parse(Path(case.model.path))
    for tensor in external_data.external_tensors(proto):
        external_data.inline(tensor, Path(case.model.path).parent)
    integrity.require_unchanged(case.model)
    return stages.flattened(proto)


def refused(
    cell: Cell | None, probes: dict[str, "pb.ModelProto"], case: Case, runner: EvidenceRunner
) -> set[str]:
    """Return the names of the probes that the cell does not load."""
    jobs = [
        (cell, replace(case, model=models.write_runnable(probe), data_sets=())) for probe in probes.values()
    ]
    outcomes = runner.run(jobs)
    return {name for name, outcome in zip(probes, outcomes, strict=True) if outcome.state in REFUSALS}


class Patchwork:
    """Runs one case in stages."""

    def __init__(self, case: Case, evidence_runner: EvidenceRunner) -> None:
        self._case = case
        self._runner = evidence_runner
        self._stand_in = evidence_runner.cell(UNOPTIMISED)
        self._model = whole_model(case)
        self.operators = stages.operators_in(self._model.graph.node)

    def run_around_gaps(self, cell: Cell) -> Patched | None:
        """Find the operators that the cell lacks, and run the rest on it. None if that checks nothing."""
        lacking = refused(cell, self._probes(), self._case, self._runner)
        for _ in range(_MAX_SEARCHES + 1):
            plan = stages.split(self._model, lacking)
            if all(stage.is_handed_over for stage in plan) or self._hands_over_a_rounding(lacking):
                return None
            outcome, failed, computed = self._run_stages(cell, plan)
            if outcome.state == "ok":
                wrapped = stages.operators_in(stages.wrappers_in(plan)) - lacking - {"Constant", "Identity"}
                return Patched(outcome, tuple(sorted(lacking)), tuple(sorted(wrapped)))
            if failed is None or outcome.state not in REFUSALS or outcome.seconds > _SEARCH_SECONDS:
                return None
            lacking.add(self._first_refused(cell, failed, computed))
        return None

    def run(self, cell: Cell | None, handed_over: Collection[str]) -> Outcome:
        """Return the outcome on the cell, with these operators left to ONNX Runtime."""
        if self._case.has_steps:
            return Outcome("unsupported", detail="A rollout cannot be run in stages.")
        return self._run_stages(cell, stages.split(self._model, handed_over))[0]

    def _probes(self) -> dict[str, "pb.ModelProto"]:
        """Return a model of one node for each operator, except for those that have bodies."""
        probes = {}
        for node in all_nodes(self._model):
            name = operator_name(node)
            if name in self.operators and name not in probes and not any(bodies_of(node)):
                probes[name] = stages.bare_model(self._model, [node], stages.untyped(node.output))
        return probes

    def _hands_over_a_rounding(self, lacking: Collection[str]) -> bool:
        """Whether a product that may round is lacking. `exact_goldens` looks after such a model."""
        return any(
            operator_name(node) in lacking for node in filter(products.may_round, all_nodes(self._model))
        )

    def _run_stages(self, cell: Cell | None, plan: Sequence[Stage]) -> tuple[Outcome, Stage | None, _Tensors]:
        """Return the outcome, the cell's stage that failed if any did, and the tensors up to there."""
        guide = self._run_exposed(plan)
        if guide.state != "ok":
            return guide, None, {}
        declared = {entry.name: entry for entry in self._model.graph.output}
        computed: _Tensors = {}
        as_given: _Tensors = {}
        seconds = 0.0
        for stage in plan:
            outputs = []
            for name in stage.outputs:
                inferred = stages.declare(name, _each(name, guide.outputs), with_shape=False)
                outputs.append(declared.get(name, inferred))
            part = stages.model_of(self._model, stage.nodes, computed, outputs)
            outcome = self._run_part(self._stand_in if stage.is_handed_over else cell, part, computed)
            if outcome.state != "ok":
                return outcome, None if stage.is_handed_over else stage, computed
            seconds += outcome.seconds
            if seconds > WITNESS_SECONDS:
                return Outcome("timeout"), None, computed
            for name in stage.outputs:
                as_given[name] = _each(name, outcome.outputs)
                computed[name] = list(map(_in_type_of, as_given[name], _each(name, guide.outputs)))
        return Outcome("ok", self._model_outputs(as_given, guide)), None, computed

    def _run_exposed(self, plan: Sequence[Stage]) -> Outcome:
        """Run the whole model on ONNX Runtime, to learn the types of what passes between the stages."""
        exposed = pb.ModelProto()
        exposed.CopyFrom(self._model)
        outputs = {entry.name for entry in exposed.graph.output}
        for stage in plan:
            exposed.graph.output.extend(stages.untyped(name for name in stage.outputs if name not in outputs))
        return self._run_part(self._stand_in, exposed, {})

    def _run_part(self, cell: Cell | None, part: "pb.ModelProto", computed: _Tensors) -> Outcome:
        names = [entry.name for entry in part.graph.input]
        data_sets = []
        for number, data_set in enumerate(self._case.data_sets):
            inputs = {name: data_set.inputs[name] for name in names if name in data_set.inputs}
            inputs |= {name: computed[name][number] for name in names if name in computed}
            data_sets.append(DataSet(data_set.name, inputs))
        with inner_tensors.written(part, self._case.model) as model:
            case = replace(self._case, model=model, data_sets=tuple(data_sets))
            (outcome,) = self._runner.run_briefly([(cell, case)])
            if cell == self._stand_in:
                return first_runs.without_history(cell, case, outcome, self._runner)
        return outcome

    def _model_outputs(self, computed: _Tensors, guide: Outcome) -> tuple[Values, ...]:
        """Return the outputs of each data set. One that no stage computes is an input or a constant."""
        data_sets = []
        for number, data_set in enumerate(self._case.data_sets):
            known = guide.outputs[number] | data_set.inputs
            known |= {name: values[number] for name, values in computed.items()}
            data_sets.append({entry.name: known[entry.name] for entry in self._model.graph.output})
        return tuple(data_sets)

    def _first_refused(self, cell: Cell, stage: Stage, computed: _Tensors) -> str:
        """Return the operator of the first node at which the cell fails in this stage."""

        def fails_by(last: int) -> bool:
            outputs = stages.untyped(stage.nodes[last].output)
            part = stages.model_of(self._model, stage.nodes[: last + 1], computed, outputs)
            return self._run_part(cell, part, computed).state != "ok"

        first = bisect.bisect_left(range(len(stage.nodes) - 1), True, key=fails_by)
        return operator_name(stage.nodes[first])


def _each(name: str, data_sets: Sequence[Values]) -> list[Value]:
    return [outputs[name] for outputs in data_sets]


def _in_type_of(value: Value, guide: Value) -> Value:
    """Return floats in the guide's precision, which numpy's promotion may have made the reference leave."""
    if {value.dtype, guide.dtype} <= PLAIN_FLOATS:
        return arrays.cast_floats(value, guide.dtype, storage.cached_blobs(), may_overflow=True)
    return value
