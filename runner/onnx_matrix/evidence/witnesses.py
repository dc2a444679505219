"""The automatic golden: onnx.reference, checked against ONNX Runtime with optimisation off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import first_runs, float_forms, noise, random_outputs
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED, EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.host import host_arch
from onnx_matrix.judging import Difference, Golden, Witness, regions, second_runs
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.judge import settings_for, within_noise
from onnx_matrix.tolerance import Tolerance

# Old enough to lack the newest faults of the reference, and new enough for today's opsets.
_OLDER_REFERENCE = "reference@1.22"
_INDEPENDENT = ("openvino@latest", "tvm@latest")
_INTEGER_PRODUCTS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}

# By the label of a further witness, the side that it agrees with.
_Votes = dict[str, Witness]


def checked_goldens(cases: Sequence[Case], evidence_runner: EvidenceRunner) -> list[Golden]:
    """Return the automatic golden of each case."""
    if not cases:
        return []
    reference_cell = evidence_runner.cell(REFERENCE)
    ort_cell = evidence_runner.cell(UNOPTIMISED)
    on_reference = evidence_runner.run_briefly(
        [(reference_cell, float_forms.spelled_out(_with_dense_weights(case))) for case in cases]
    )
    on_ort = evidence_runner.run([(ort_cell, case) for case in cases])
    goldens = []
    for case, reference_outcome, ort_outcome in zip(cases, on_reference, on_ort, strict=True):
        reference = witness_of(reference_cell, reference_outcome)
        if reference is None:
            ort_outcome = first_runs.without_history(ort_cell, case, ort_outcome, evidence_runner)
        ort = witness_of(ort_cell, ort_outcome)
        if reference and ort:
            golden = _with_both(case, reference, ort, evidence_runner)
            goldens.append(random_outputs.with_draws_of(ort, golden, case))
        else:
            goldens.append(_without_both(case, reference_cell, reference_outcome, ort_cell, ort_outcome))
    return goldens


def witness_of(cell: Cell | None, outcome: Outcome) -> Witness | None:
    """Return the outcome as a witness, or None if it is a failure."""
    if outcome.state != "ok":
        return None
    return second_runs.as_witness(cell, outcome)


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


def _with_both(case: Case, reference: Witness, ort: Witness, evidence_runner: EvidenceRunner) -> Golden:
    """Cross-check the two. Where ONNX Runtime's products round, its exact ones are checked first."""
    if "MatMulNBits" not in case.model.ops or not _differences(case, ort, reference):
        return _cross_check(case, reference, ort, evidence_runner)
    from onnx_matrix.evidence import exact_goldens  # it needs numpy and protobuf

    exact = exact_goldens.with_exact_products(case, ort, evidence_runner)
    golden = _cross_check(case, reference, exact or ort, evidence_runner)
    if exact and golden.origin == "checked":
        return exact_goldens.rounded_unless_wrong(case, golden, ort, evidence_runner)
    return golden


def _cross_check(case: Case, reference: Witness, ort: Witness, evidence_runner: EvidenceRunner) -> Golden:
    """Return the golden where both gave outputs. If they disagree, further witnesses may settle it."""
    differences = _differences(case, ort, reference)
    if not differences:
        description = f"{reference.label}, and {ort.label} agrees."
        return Golden("checked", description, reference, itself=reference.cell)
    both = f"{reference.label} and {ort.label}"
    if float_forms.is_needed(case) and _may_be_flips(case, differences):
        # Hardly any further witness runs these operators. Each cell's regions decide instead.
        return Golden("disputed", f"{both}, which differ.", reference, ort)
    if _are_noise(case, differences, evidence_runner):
        return Golden("disputed", f"{both}, which differ within the model's rounding noise.", reference, ort)
    if _may_be_flips(case, differences) and _agree_in_each_region(case, reference, ort, evidence_runner):
        return Golden("disputed", f"{both}, which agree region by region.", reference, ort)
    evidence_runner.log(f"{case.name}: {both} disagree; asking further witnesses")
    votes = _Dispute(case, reference, ort, evidence_runner).votes()
    backed = {side.label: side for side in votes.values()}
    if len(backed) == 1:
        (winner,) = backed.values()
        loser = ort if winner is reference else reference
        description = f"{winner.label}, backed by {' and '.join(votes)} against {loser.label}."
        return Golden("settled", description, winner, itself=winner.cell)
    first = differences[0]
    values = f"{first.want} and {first.got} at {list(first.index)}" if first.got else first.detail
    return Golden("disputed", f"Disputed: {both} differ in {first.output} ({values}).", reference, ort)


def _differences(case: Case, got: Witness, want: Witness) -> list[Difference]:
    """Compare by the default rule, so that the golden does not depend on the user's tolerance."""
    settings = settings_for(replace(case, tolerance=None), Tolerance(), storage.cached_blobs())
    settings = replace(settings, looks=False, generator=got.generator, golden_generator=want.generator)
    return compare(got.outputs, want.outputs, settings).differences


def _may_be_flips(case: Case, differences: list[Difference]) -> bool:
    settings = settings_for(case, Tolerance(), storage.cached_blobs())
    return all(regions.may_be_flips(difference, settings) for difference in differences)


def _agree_in_each_region(
    case: Case, reference: Witness, ort: Witness, evidence_runner: EvidenceRunner
) -> bool:
    """Whether they differ only by roundings that fell the other way, on which a vote would be luck."""
    from onnx_matrix.evidence.regions import RegionChecker  # it needs numpy and protobuf

    assert ort.cell
    checker = RegionChecker(case, Golden("single", "", reference), evidence_runner)
    check = checker.check(ort.cell, Outcome("ok", ort.outputs, ran=ort.ran, generator=ort.generator))
    return check is not None and check.unchanged and not any(region.difference for region in check.regions)


def _are_noise(case: Case, differences: list[Difference], evidence_runner: EvidenceRunner) -> bool:
    if any(difference.error is None for difference in differences):
        return False
    (measured,) = noise.measure([(case, Tolerance())], evidence_runner)
    return all(within_noise(difference, measured) for difference in differences)


@dataclass(frozen=True)
class _Dispute:
    """A case on which the reference and ONNX Runtime disagree."""

    case: Case
    reference: Witness
    ort: Witness
    evidence_runner: EvidenceRunner

    def votes(self) -> _Votes:
        """Ask further witnesses in turn, and return the first votes that count."""
        dense = _with_dense_weights(self.case)
        # A relative shares its kin's faults, so it counts only when it sides against them. Relatives come
        # first because unrelated runtimes can share a CPU's quirk, such as int8 products that saturate.
        other_arch = "x86_64" if host_arch() == "arm64" else "arm64"
        relatives = {_OLDER_REFERENCE: self.reference, f"ort@latest/{other_arch}/opt=disable": self.ort}
        for relative, kin in relatives.items():
            votes = self._ask([relative], dense)
            if any(side is not kin for side in votes.values()):
                return votes
        votes = self._ask(_INDEPENDENT, dense)
        return {} if self._may_share_a_quirk(votes) else votes

    def _ask(self, cell_strings: Sequence[str], dense: Case) -> _Votes:
        """Return the vote of each of these cells that agrees with exactly one side."""
        cells = [self.evidence_runner.cell(text) for text in cell_strings]
        outcomes = self.evidence_runner.run_briefly([(cell, dense) for cell in cells])
        votes = {}
        for cell, outcome in zip(cells, outcomes, strict=True):
            if witness := witness_of(cell, outcome):
                sides = (self.reference, self.ort)
                agreeing = [side for side in sides if not _differences(self.case, witness, side)]
                if len(agreeing) == 1:
                    votes[witness.label] = agreeing[0]
        return votes

    def _may_share_a_quirk(self, votes: _Votes) -> bool:
        """Whether only OpenVINO backs ONNX Runtime on integer products, which saturate alike on one CPU."""
        if _INTEGER_PRODUCTS.isdisjoint(self.case.model.ops):
            return False
        return all(label.startswith("openvino") and side is self.ort for label, side in votes.items())
