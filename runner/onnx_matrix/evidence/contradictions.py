"""Finds whether a failure is caused by a model that contradicts itself or its inputs.

A blemish alone excuses nothing. The cell must run a copy in which only that is mended, or else the model must
be one that has no result at all.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, models
from onnx_matrix.cell import Cell
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED, EvidenceRunner
from onnx_matrix.execution import Outcome, Request, integrity
from onnx_matrix.graph import checks, declarations, gauges
from onnx_matrix.graph.declarations import MAIN_GRAPH, Facts
from onnx_matrix.graph.ports import Port
from onnx_matrix.record import Record
from onnx_matrix.values import Values

_MAX_CLAUSES = 3
# How ONNX Runtime, and numpy under onnx.reference, say that operands do not fit.
_MISFIT = re.compile(
    r"be reshaped|cannot reshape|broadcast|mismatch|must match|not aligned|incompatible"
    r"|out of (data )?(bounds|range)|invalid ind|ShapeInferenceError",
    re.IGNORECASE,
)
# How ONNX Runtime says that a model breaks the rules of ONNX.
_INVALID = re.compile(r"invalid model|Type Error|TypeInferenceError", re.IGNORECASE)


class Contradiction(Record):
    cause: str
    mended: Case | None = None
    """The case with nothing else changed. None where the model has no result on its inputs."""
    data_set: int = 0
    """Where it has no result, the first data set for which that is so."""


def find(case: Case, evidence_runner: EvidenceRunner) -> Contradiction | None:
    """Return what is untrue in the case, if anything is."""
    if Path(case.model.path).suffix.lower() != ".onnx":
        return None
    survey = _Survey(case)
    (on_ort,) = evidence_runner.run_briefly([(evidence_runner.cell(UNOPTIMISED), survey.gauged)])
    if on_ort.state == "ok" and not survey.mend([on_ort]):
        return None
    (on_reference,) = evidence_runner.run_briefly([(evidence_runner.cell(REFERENCE), survey.gauged)])
    if on_ort.state == "error" and (misfit := survey.misfit(on_ort, on_reference)):
        return misfit
    return survey.mend([outcome for outcome in (on_ort, on_reference) if outcome.state == "ok"])


def find_by_inference(case: Case) -> Contradiction | None:
    """Return the untrue declarations that show without a run, if any do."""
    return _Survey(case).mend([])


def is_cause(
    contradiction: Contradiction, failures: Sequence[tuple[Cell, Outcome]], evidence_runner: EvidenceRunner
) -> list[bool]:
    """Return, for each cell's failure, whether the contradiction accounts for it."""
    if contradiction.mended is None:
        return [len(outcome.outputs) >= contradiction.data_set for _, outcome in failures]
    # In the same order of runs, or a fault of a second run would seem to be mended.
    requests = [
        Request(cell, contradiction.mended, evidence_runner.fresh, twice=True) for cell, _ in failures
    ]
    outcomes = evidence_runner.runner.run_many(requests)
    return [outcome.state in ("ok", "unsupported") for outcome in outcomes]


class _Survey:
    """`gauged` is the case without its declarations, which also gives out its real shapes and indices."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._model = models.parse(Path(case.model.path))
        integrity.require_unchanged(case.model)
        gauged = declarations.undeclared(self._model)
        self._shaped = [declarations.with_shapes_of(gauged, each.inputs) for each in case.data_sets]
        self._inferred = [declarations.inferred_facts(model) for model in self._shaped]
        self._shapes = gauges.expose_shapes(gauged, self._declared_inner_tensors())
        self._lookups = gauges.expose_lookups(gauged)
        data_sets = tuple(replace(each, expected=None) for each in case.data_sets)
        self.gauged = replace(case, model=models.write_runnable(gauged, case.model), data_sets=data_sets)

    def mend(self, witnesses: Sequence[Outcome]) -> Contradiction | None:
        """Mend what these runs of `gauged` and shape inference agree to be untrue, if anything is."""
        facts = []
        for number, inferred in enumerate(self._inferred):
            measured = [self._measured_facts(outcome.outputs[number]) for outcome in witnesses]
            facts.append(declarations.agreed_facts([inferred, *measured]))
        model = models.parse(Path(self._case.model.path))
        clauses = declarations.correct(model, facts)
        strays = {}
        for lookup in self._lookups:
            sightings = [_stray_index(lookup, outcome) for outcome in witnesses]
            if sightings and all(sightings):
                strays[lookup.result] = sightings[0]
        clauses = [*strays.values(), *clauses]
        if not clauses:
            return None
        gauges.wrap_indices(model, strays)
        written = models.write_runnable(model, self._case.model)
        mended = replace(self._case, model=models.with_traits(written, model))
        return Contradiction(_listed(clauses), mended)

    def misfit(self, on_ort: Outcome, on_reference: Outcome) -> Contradiction | None:
        """Return why the model has no result, if ONNX Runtime and a second source agree that it has none."""
        number = min(len(on_ort.outputs), len(self._shaped) - 1)
        objection = checks.inference_error(self._shaped[number])
        if _INVALID.search(on_ort.detail):
            objection = objection or checks.validation_error(self._model)
        elif on_reference.state == "ok" or not _MISFIT.search(on_ort.detail):
            return None
        elif on_reference.state == "error" and _MISFIT.search(on_reference.detail):
            objection = objection or on_reference.detail
        if not objection:
            return None
        return Contradiction(f"it has no result ({' '.join(objection.split())[:300]})", data_set=number)

    def _declared_inner_tensors(self) -> list[str]:
        graph = self._model.graph
        computed = {name for node in graph.node for name in node.output}
        declared = [entry.name for entry in graph.value_info if entry.type.tensor_type.HasField("shape")]
        return [name for name in declared if name in computed]

    def _measured_facts(self, outputs: Values) -> Facts:
        facts = {}
        for name, value in outputs.items():
            if value.kind == "tensor":
                facts[MAIN_GRAPH, name] = Port(name, dtype=value.dtype, shape=value.shape)
        for name, output in self._shapes.items():
            sizes = arrays.load_tensor(outputs[output], storage.cached_blobs())
            facts.setdefault((MAIN_GRAPH, name), Port(name, shape=tuple(sizes.tolist())))
        return facts


def _stray_index(lookup: gauges.Lookup, outcome: Outcome) -> str:
    """Return a clause on the lookup's first index that is out of range, or nothing."""
    blobs = storage.cached_blobs()
    for outputs in outcome.outputs:
        indices, sizes = np.broadcast_arrays(
            arrays.load_tensor(outputs[lookup.indices], blobs),
            arrays.load_tensor(outputs[lookup.sizes], blobs),
        )
        is_stray = (indices >= sizes) | (indices < -sizes)
        if is_stray.any():
            return (
                f"the {lookup.op} that makes '{lookup.result}' is given the index {indices[is_stray][0]}, "
                f"and that axis of '{lookup.data}' has the size {sizes[is_stray][0]}"
            )
    return ""


def _listed(clauses: Sequence[str]) -> str:
    more = len(clauses) - _MAX_CLAUSES
    listing = "; ".join(clauses[:_MAX_CLAUSES])
    return f"{listing}; and {more} more" if more > 0 else listing
