"""Why a reduced case may show something other than a fault of the runtime."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import Case, models
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.failure import differences_from_expected
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.evidence import contradictions
from onnx_matrix.graph import checks
from onnx_matrix.judging import FAILING
from onnx_matrix.reasons import Reason


def about(case: Case, result: Result, prober: Prober, good: Cell | None) -> tuple[str, ...]:
    """Return a sentence for each doubt. `result` is the failing cell's, on the reduced case."""
    whole = prober.seen[result.cell]
    doubts = []
    if whole.status in FAILING and result.status != whole.status:
        doubts.append(f"On its own the reduced case is {result.status}. {result.verdict.detail}")
    if refusal := checks.validation_error(models.parse(Path(case.model.path))):
        doubts.append(f"ONNX's checker refuses the model: {' '.join(refusal.split())[:200]}")
    if result.verdict.reason == Reason.OUT_OF_MEMORY:
        doubts.append("More memory may be all that it needs.")
    elif result.status == "error":
        doubts.append(_may_be_invalid(prober, good))
    elif result.status == "mismatch":
        doubts.append(_untrue_declaration(case, result, prober.checker))
        doubts.append(_tight_tolerance(case, result, prober.checker))
        if prober.golden.origin in ("cell", "recorded"):
            doubts.append(_wrong_golden(case, result, prober.checker))
    return tuple(filter(None, doubts))


def _may_be_invalid(prober: Prober, good: Cell | None) -> str:
    """Return the doubt about an error where nothing shows that the model ought to run."""
    if good is None:
        return "No cell that was tried runs the model, so the runtime may be right to refuse it."
    on_good = prober.seen[good]
    if good.runtime == "reference" and (on_good.is_golden or on_good.status != "pass"):
        return "It was held against onnx.reference alone, which also runs models that break ONNX's rules."
    if on_good.status in FAILING:
        return f"{good} runs the model but does not pass, so the runtime may be right to refuse it."
    return ""


def _untrue_declaration(case: Case, result: Result, checker: Checker) -> str:
    contradiction = contradictions.find_by_inference(case)
    if contradiction is None or contradiction.mended is None:
        return ""
    (mended,) = checker.check([CaseSpec(contradiction.mended)], [result.cell])
    if mended.status != "pass":
        return ""
    return (
        f"The model contradicts itself or its inputs, and passes once that is mended: {contradiction.cause}."
    )


def _tight_tolerance(case: Case, result: Result, checker: Checker) -> str:
    if case.tolerance is None:
        return ""
    if differences_from_expected(replace(case, tolerance=None), result.outcome, checker.blobs):
        return ""
    return "The difference is beyond your tolerance but within the default one, so it may be only rounding."


def _wrong_golden(case: Case, result: Result, checker: Checker) -> str:
    """Return the doubt about a chosen golden, if the automatic one sides with the failing cell."""
    data_sets = tuple(replace(each, expected=None) for each in case.data_sets)
    (checked,) = checker.check([CaseSpec(replace(case, data_sets=data_sets))], [result.cell])
    if checked.status != "pass" or checked.is_golden:
        return ""
    return f"{result.cell} passes the reduced case by the automatic golden, so yours may be the one at fault."
