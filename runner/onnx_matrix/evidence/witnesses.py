"""The automatic golden: onnx.reference, checked against ONNX Runtime with optimisation off."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import first_runs, float_forms, noise, random_outputs
from onnx_matrix.evidence.panel import REFUSALS, Panel, witness_of
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED, EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Difference, Golden, Witness, regions
from onnx_matrix.judging.judge import within_noise
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.judging.verdict import Unwitnessed
from onnx_matrix.tolerance import Tolerance

# The reference sums these in float32, as runtimes do, so it can share an overflow with them.
_MEANS = {"AveragePool", "Mean"}


def checked_goldens(cases: Sequence[Case], evidence_runner: EvidenceRunner) -> list[Golden]:
    """Return the automatic golden of each case."""
    if not cases:
        return []
    reference_cell = evidence_runner.cell(REFERENCE)
    ort_cell = evidence_runner.cell(UNOPTIMISED)
    standard_cases = [float_forms.spelled_out(_with_dense_weights(case)) for case in cases]
    on_reference = evidence_runner.run_briefly([(reference_cell, case) for case in standard_cases])
    on_ort = evidence_runner.run([(ort_cell, case) for case in cases])
    goldens = []
    for case, standard_case, reference_outcome, ort_outcome in zip(
        cases, standard_cases, on_reference, on_ort, strict=True
    ):
        reference = witness_of(reference_cell, reference_outcome)
        if reference is None:
            ort_outcome = first_runs.without_history(ort_cell, case, ort_outcome, evidence_runner)
        ort = witness_of(ort_cell, ort_outcome)
        golden = None
        if reference and ort:
            golden = _with_both(Panel(case, standard_case, reference, ort, evidence_runner))
        elif ort and reference_cell and reference_outcome.state in REFUSALS:
            golden = _around_gaps(case, standard_case, reference_cell, ort, evidence_runner)
        if ort and golden:
            goldens.append(random_outputs.with_draws_of(ort, golden, case))
        else:
            goldens.append(_without_both(case, reference_cell, reference_outcome, ort_cell, ort_outcome))
    return goldens


def bad_inputs(case: Case, label: str, outcome: Outcome) -> Golden:
    """Return the golden of a case whose inputs the golden's own cell refuses."""
    if case.generated:
        inputs = "the generated inputs"
        remedy = "If the model is sound, give real ones with --inputs, or set --shape, --dim and --range."
    else:
        inputs = "these inputs"
        remedy = "Check the model and its inputs."
    description = f"The golden, {label}, cannot run the model on {inputs}: {outcome.detail} {remedy}"
    return Golden("bad-inputs", description)


def _with_dense_weights(case: Case) -> Case:
    """Return the case without sparse weights, which the reference cannot read."""
    if not case.model.sparse:
        return case
    from onnx_matrix.cases.sparse import densified

    return densified(case)


def _without_both(
    case: Case, reference_cell: Cell | None, on_reference: Outcome, ort_cell: Cell | None, on_ort: Outcome
) -> Golden:
    """Return the golden where the reference, ONNX Runtime or both gave no outputs."""
    why_not_reference = _why_not("onnx.reference", on_reference)
    why_not_ort = _why_not(str(ort_cell or "ONNX Runtime"), on_ort)
    if reference := witness_of(reference_cell, on_reference):
        return Golden("single", f"{reference.label} alone: {why_not_ort}.", reference, itself=reference.cell)
    if ort := witness_of(ort_cell, on_ort):
        return Golden("single", f"{ort.label} alone: {why_not_reference}.", ort, itself=ort.cell)
    if on_ort.state == "error":
        return bad_inputs(case, str(ort_cell), on_ort)
    # The reference has faults enough of its own, so it is believed only about inputs that we made up.
    if on_reference.state == "error" and on_ort.state == "unsupported" and case.generated:
        return bad_inputs(case, str(reference_cell), on_reference)
    description = f"There is no golden: {why_not_reference}, and {why_not_ort}. Name one with --golden."
    return Golden("missing", description)


def _why_not(name: str, outcome: Outcome) -> str:
    if outcome.state == "timeout":
        return f"{name} is too slow for this model"
    return f"{name} cannot run it ({outcome.detail[:300].rstrip('.')})"


def _around_gaps(
    case: Case, standard_case: Case, reference_cell: Cell, ort: Witness, evidence_runner: EvidenceRunner
) -> Golden | None:
    """Return the golden where the reference runs all but a few operators, or None if it does not."""
    if case.has_steps:
        return None  # the stages would have to take turns within each step
    from onnx_matrix.evidence.patchwork import Patchwork  # it needs numpy and protobuf

    patched = Patchwork(standard_case, evidence_runner).run_around_gaps(reference_cell)
    if patched is None:
        return None
    reference = Witness(str(reference_cell), patched.outcome.outputs, reference_cell)
    golden = _with_both(Panel(case, standard_case, reference, ort, evidence_runner, patched.lacking))
    if not patched.lacking:
        return golden
    gaps = f"The reference cannot run {', '.join(patched.lacking)}, which ONNX Runtime ran for it."
    return replace(
        golden,
        origin="partial" if golden.origin == "checked" else golden.origin,
        description=f"{golden.description} {gaps}",
        unwitnessed=Unwitnessed("ort", patched.lacking, patched.wrapped),
    )


def _with_both(panel: Panel) -> Golden:
    """Cross-check the two. Where ONNX Runtime's products round, its exact ones are checked first."""
    if "MatMulNBits" not in panel.case.model.ops or panel.agree(panel.ort, panel.reference):
        return _cross_check(panel)
    from onnx_matrix.evidence import exact_goldens  # it needs numpy and protobuf

    exact = exact_goldens.with_exact_products(panel.case, panel.ort, panel.runner)
    golden = _cross_check(replace(panel, ort=exact or panel.ort))
    if exact and golden.origin == "checked":
        golden = replace(golden, unwitnessed=panel.unwitnessed)
        return exact_goldens.rounded_unless_wrong(panel.case, golden, panel.ort, panel.runner)
    return golden


def _cross_check(panel: Panel) -> Golden:
    """Return the golden where both gave outputs. If they disagree, further runs may settle it."""
    case, reference, ort = panel.case, panel.reference, panel.ort
    differences = panel.differences(ort, reference)
    if not differences:
        return _agreed(panel)
    if float_forms.is_needed(case) and _may_be_flips(case, differences):
        # Hardly any further witness runs these operators. Each cell's regions decide instead.
        return Golden("disputed", f"{panel.both}, which differ.", reference, ort)
    if _are_noise(case, differences, panel.runner):
        return Golden(
            "disputed", f"{panel.both}, which differ within the model's rounding noise.", reference, ort
        )
    if _may_be_flips(case, differences) and _agree_in_each_region(panel):
        return Golden("disputed", f"{panel.both}, which agree region by region.", reference, ort)
    from onnx_matrix.evidence.disputes import Dispute  # it needs numpy and protobuf

    return Dispute(panel, differences, _with_dense_weights(case)).golden()


def _agreed(panel: Panel) -> Golden:
    """Return the golden where both gave the same, unless that is an overflow which they share."""
    if not _MEANS.isdisjoint(panel.case.model.ops):
        from onnx_matrix.evidence.precision import without_shared_overflow  # it needs numpy and protobuf

        if golden := without_shared_overflow(panel):
            return golden
    reference = panel.reference
    description = f"{reference.label}, and {panel.ort.label} agrees."
    return Golden("checked", description, reference, itself=reference.cell)


def _may_be_flips(case: Case, differences: list[Difference]) -> bool:
    settings = settings_for(case, Tolerance(), storage.cached_blobs())
    return all(regions.may_be_flips(difference, settings) for difference in differences)


def _agree_in_each_region(panel: Panel) -> bool:
    """Whether they differ only by roundings that fell the other way, on which a vote would be luck."""
    from onnx_matrix.evidence.regions import RegionChecker  # it needs numpy and protobuf

    ort = panel.ort
    assert ort.cell
    golden = Golden("single", "", panel.reference, unwitnessed=panel.unwitnessed)
    checker = RegionChecker(panel.case, golden, panel.runner)
    check = checker.check(ort.cell, Outcome("ok", ort.outputs, ran=ort.ran, generator=ort.generator))
    return check is not None and check.unchanged and not any(region.difference for region in check.regions)


def _are_noise(case: Case, differences: list[Difference], evidence_runner: EvidenceRunner) -> bool:
    if any(difference.error is None for difference in differences):
        return False
    (measured,) = noise.measure([(case, Tolerance())], evidence_runner)
    return all(within_noise(difference, measured) for difference in differences)
