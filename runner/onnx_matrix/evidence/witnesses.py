"""The automatic golden: onnx.reference, checked against ONNX Runtime with optimisation off."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import noise
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED, EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.host import host_arch
from onnx_matrix.judging import Difference, Golden, Witness
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.judge import settings_for, within_noise
from onnx_matrix.tolerance import Tolerance

# Old enough to lack the newest faults of the reference, and new enough for today's opsets.
_OLDER_REFERENCE = "reference@1.22"
_INDEPENDENT = ("openvino@latest", "tvm@latest")
_INTEGER_PRODUCTS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}


def checked_goldens(cases: Sequence[Case], evidence_runner: EvidenceRunner) -> list[Golden]:
    if not cases:
        return []
    reference, ort = evidence_runner.cell(REFERENCE), evidence_runner.cell(UNOPTIMISED)
    firsts = evidence_runner.run_briefly([(reference, _for_reference(case)) for case in cases])
    seconds = evidence_runner.run([(ort, case) for case in cases])
    return [
        _decide(case, (reference, first), (ort, second), evidence_runner)
        for case, first, second in zip(cases, firsts, seconds, strict=True)
    ]


def _for_reference(case: Case) -> Case:
    if not case.model.sparse:
        return case
    from onnx_matrix.cases.sparse import densified

    return densified(case)


def witness_of(cell: Cell | None, outcome: Outcome) -> Witness | None:
    return Witness(str(cell), outcome.outputs, cell, outcome.ran) if outcome.state == "ok" else None


def _excuse(name: str, outcome: Outcome) -> str:
    if outcome.state == "timeout":
        return f"{name} is too slow for this model"
    return f"{name} cannot run it ({outcome.detail[:300].rstrip('.')})"


def _decide(
    case: Case,
    one: tuple[Cell | None, Outcome],
    two: tuple[Cell | None, Outcome],
    evidence_runner: EvidenceRunner,
) -> Golden:
    reference, ort = witness_of(*one), witness_of(*two)
    excuses = _excuse("onnx.reference", one[1]), _excuse(str(two[0] or "ONNX Runtime"), two[1])
    if reference and ort:
        if differences := _differences(case, ort, reference):
            return _settle(case, reference, ort, differences, evidence_runner)
        return Golden(
            "checked", f"{reference.label}, and {ort.label} agrees.", reference, itself=reference.cell
        )
    if only := reference or ort:
        return Golden("single", f"{only.label} alone: {excuses[bool(reference)]}.", only, itself=only.cell)
    if two[1].state == "error":
        return bad_inputs(case, str(two[0]), two[1])
    # The reference has faults enough of its own, so it is believed only about inputs that we made up.
    if one[1].state == "error" and two[1].state == "unsupported" and case.generated:
        return bad_inputs(case, str(one[0]), one[1])
    return Golden("missing", f"There is no golden: {excuses[0]}, and {excuses[1]}. Name one with --golden.")


def bad_inputs(case: Case, label: str, outcome: Outcome) -> Golden:
    which, remedy = "these inputs", "Check the model and its inputs."
    if case.generated:
        which = "the generated inputs"
        remedy = "If the model is sound, give real ones with --inputs, or set --shape, --dim and --range."
    return Golden(
        "bad-inputs", f"The golden, {label}, cannot run the model on {which}: {outcome.detail} {remedy}"
    )


def _differences(case: Case, one: Witness, other: Witness) -> list[Difference]:
    """Under the default rule, so that the golden does not depend on the user's tolerance."""
    settings = settings_for(replace(case, tolerance=None), Tolerance(), storage.cached_blobs())
    return compare(one.outputs, other.outputs, replace(settings, looks=False)).differences


def _settle(
    case: Case,
    reference: Witness,
    ort: Witness,
    differences: list[Difference],
    evidence_runner: EvidenceRunner,
) -> Golden:
    both = f"{reference.label} and {ort.label}"
    if all(difference.error is not None for difference in differences):
        measured = noise.measure([(case, Tolerance())], evidence_runner)[0]
        if all(within_noise(difference, measured) for difference in differences):
            return Golden(
                "disputed", f"{both}, which differ within the model's rounding noise.", reference, ort
            )
    evidence_runner.log(f"{case.name}: {both} disagree; asking further witnesses")
    dense = _for_reference(case)

    def siding(texts: Sequence[str]) -> dict[str, Witness]:
        """Each witness that agrees with exactly one side, and that side."""
        cells = [evidence_runner.cell(text) for text in texts]
        votes = {}
        for cell, outcome in zip(
            cells, evidence_runner.run_briefly([(cell, dense) for cell in cells]), strict=True
        ):
            if third := witness_of(cell, outcome):
                agreeing = [side for side in (reference, ort) if not _differences(case, third, side)]
                votes.update({third.label: agreeing[0]} if len(agreeing) == 1 else {})
        return votes

    # A relative shares its kin's faults, so it counts only when it sides against them. Relatives come
    # first because unrelated runtimes can share a CPU's quirk, such as int8 products that saturate.
    elsewhere = f"ort@latest/{'x86_64' if host_arch() == 'arm64' else 'arm64'}/opt=disable"
    votes = (
        {label: side for label, side in siding([_OLDER_REFERENCE]).items() if side is ort}
        or {label: side for label, side in siding([elsewhere]).items() if side is reference}
        or siding(_INDEPENDENT)
    )
    # With no other CPU to ask, OpenVINO saturating just as ONNX Runtime does shows nothing.
    same_quirk = _INTEGER_PRODUCTS & set(case.model.ops) and all(
        label.startswith("openvino") and side is ort for label, side in votes.items()
    )
    if len({side.label for side in votes.values()}) == 1 and not same_quirk:
        winner = next(iter(votes.values()))
        loser = ort if winner is reference else reference
        description = f"{winner.label}, backed by {' and '.join(votes)} against {loser.label}."
        return Golden("settled", description, winner, itself=winner.cell)
    first = differences[0]
    values = f"{first.want} and {first.got} at {list(first.index)}" if first.got else first.detail
    return Golden("disputed", f"Disputed: {both} differ in {first.output} ({values}).", reference, ort)
