"""What the regions of a quantised model say about outputs that differ. docs/regions.md has the reasons."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import sentences
from onnx_matrix.judging.settings import CompareSettings
from onnx_matrix.judging.verdict import Difference, Golden, Region, RegionCheck, Verdict
from onnx_matrix.reasons import Reason

_MAX_NAMED = 3


def key(golden: Golden, outcome: Outcome) -> str:
    """Return the key of the check of these outputs against this golden."""
    sides = [(side.label, side.outputs) for side in golden.sides]
    return storage.digest(sides, outcome.outputs, outcome.ran.get("precision", ""))


def may_be_flips(difference: Difference, settings: CompareSettings) -> bool:
    """Whether roundings that flipped could explain the difference. They never excuse a stated limit."""
    if settings.tolerance.rule(difference.output).has_bounds:
        return False
    by_default_rule = difference.kind == Reason.VALUES and difference.error is not None
    port = settings.ports.get(difference.output)
    is_random = port is not None and port.random
    return by_default_rule and (is_random or settings.is_quantised(difference.output))


def reconsider(
    verdict: Verdict,
    differences: Sequence[Difference],
    check: RegionCheck,
    case: Case,
    settings: CompareSettings,
) -> Verdict:
    """Return the verdict on outputs with these differences, once their regions are taken into account."""
    if check.of_steps:
        return _with_right_steps(verdict, differences, check)
    open_to_flips = [each for each in differences if may_be_flips(each, settings)]
    outputs = {each.output for each in open_to_flips}
    regions = [region for region in check.regions if not outputs.isdisjoint(region.outputs)]
    if not regions:
        return verdict
    wrong = [region for region in regions if region.difference]
    if wrong:
        return _with_wrong_regions(verdict, check, wrong, len(regions), case)
    if not check.unchanged:
        return _with_remark(verdict, "Its regions pass, but only in a run that exposing them had changed.")
    if check.golden_fails:
        return _with_remark(verdict, "Its regions pass, and the golden's own are not shown to.")
    if check.only_within_noise and verdict.status == "mismatch":
        return verdict
    is_covered = all(each.data_set in check.data_sets for each in differences)
    if len(open_to_flips) < len(differences) or not is_covered:
        return verdict
    largest = max(each.error or 0.0 for each in differences)
    checked = "its 1 region is" if len(regions) == 1 else f"all {len(regions)} regions are"
    detail = (
        f"Checked region by region: {checked} right. "
        f"Roundings that fell the other way move the outputs by a relative {largest:.2g}."
    )
    return Verdict("pass", detail=detail, largest=largest, regions=len(regions))


def _with_right_steps(verdict: Verdict, differences: Sequence[Difference], check: RegionCheck) -> Verdict:
    """Return a pass if the differences are within the noise, and each lies in a step that is right."""
    is_covered = all(each.data_set in check.data_sets for each in differences)
    if verdict.reason != Reason.WITHIN_NOISE or not is_covered:
        return verdict
    largest = max(each.error or 0.0 for each in differences)
    detail = (
        "Checked step by step: each is right, given the state that it got. "
        f"Rounding adds up to a relative {largest:.2g}, which is within the model's noise."
    )
    return Verdict("pass", detail=detail, largest=largest)


def _with_wrong_regions(
    verdict: Verdict, check: RegionCheck, wrong: list[Region], total: int, case: Case
) -> Verdict:
    """Return a mismatch if a region is shown to be wrong, and otherwise the verdict with where to look."""
    # Where the model file itself differs, the fault is there however the cell runs it.
    wrong = sorted(wrong, key=lambda region: not region.edited)
    proven = [region for region in wrong if region.is_certain and (check.unchanged or region.edited)]
    first = (proven or wrong)[0]
    assert first.difference
    where = sentences.in_data_set(case, first.difference.data_set)
    finding = f"{where}{_capitalised(describe(first))}: {first.difference.detail}."
    if first.edited:
        finding += " The golden's model differs there."
    if others := _name_others(proven):
        finding += f" Also wrong: {others}."
    ends = sentences.describe_differences(case, verdict.differences, None)
    if proven:
        count = f"Wrong in {len(proven)} of {total} regions."
        reason = verdict.reason if verdict.status == "mismatch" else Reason.VALUES
        detail = f"{count} {finding} At the outputs: {ends}"
        return replace(
            verdict,
            status="mismatch",
            reason=reason,
            detail=detail,
            regions=total,
            wrong_regions=tuple(proven),
        )
    doubt = "" if check.unchanged else ", in a run that exposing them had changed"
    remark = f"{len(wrong)} of {total} regions could not be cleared{doubt}. {finding}"
    # Without the advice of a tolerance, which might hide a fault.
    detail = verdict.detail if verdict.reason == Reason.GOLDEN_DISPUTED else ends
    return replace(verdict, detail=f"{detail} {remark}", regions=total)


def describe(region: Region) -> str:
    """Name a region by the nodes that were edited, or by its nodes, or by the first and the last of many."""
    nodes = region.edited or region.nodes
    if not nodes:
        return f"the output '{region.tensor}'"
    if len(nodes) > _MAX_NAMED:
        return f"the {len(nodes)} nodes from {nodes[0]} to {nodes[-1]}"
    return ", then ".join(nodes)


def _name_others(regions: Sequence[Region]) -> str:
    """Name the regions but the first. One node can be in several."""
    names = list(dict.fromkeys(map(describe, regions)))[1:]
    if len(names) > _MAX_NAMED:
        return f"{'; '.join(names[:_MAX_NAMED])}; and {len(names) - _MAX_NAMED} more"
    return "; ".join(names)


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]


def _with_remark(verdict: Verdict, remark: str) -> Verdict:
    return replace(verdict, detail=f"{verdict.detail} {remark}")
