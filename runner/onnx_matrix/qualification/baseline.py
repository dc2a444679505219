"""Setting a candidate's outputs beside the baseline's."""

from dataclasses import replace

from onnx_matrix.collector import CaseSpec, Result
from onnx_matrix.judging import Evidence, Golden, Witness
from onnx_matrix.judging.judge import Judge
from onnx_matrix.qualification.changes import Pair
from onnx_matrix.qualification.output_checks import Scrutiny
from onnx_matrix.storage import Blobs


def paired(spec: CaseSpec, evidence: Evidence, before: Result, after: Result, blobs: Blobs) -> Pair:
    golden = evidence.golden
    unnamed = has_no_named_golden(spec)
    # A lone witness may share the candidate's faults, and a candidate cannot vouch for itself.
    alone = golden.origin == "single" and unnamed
    itself = after.is_golden and golden.origin not in ("checked", "settled")
    checked = golden.witness is not None and not (alone or itself)
    pair = Pair(before, after, bare=unnamed or not checked, checked=checked)
    baseline = as_golden(spec, before)
    if before.outcome.state == after.outcome.state == "ok":
        judge = Judge(spec.case, Evidence(baseline, evidence.noise), spec.tolerance, blobs)
        pair = replace(pair, drift=judge.verdict(after.outcome))
    if not after.outcome.outputs or before.outcome.outputs == after.outcome.outputs:
        return pair
    scrutiny = Scrutiny(pair, spec, evidence, baseline, blobs)
    # The verdicts are of the whole case, so a fault in one output would hide a new one in another.
    if pair.drift is None or (checked and before.status != "pass"):
        pair = replace(pair, worsened=scrutiny.worsened(), doubt=scrutiny.new_doubt())
    if not pair.worsened and not pair.doubt:
        pair = replace(
            pair, doubt=scrutiny.move_beyond_limit(by_default_rule=unnamed) or scrutiny.move_away()
        )
    return pair


def has_no_named_golden(spec: CaseSpec) -> bool:
    return not spec.case.has_expected and spec.golden.kind == "auto"


def as_golden(spec: CaseSpec, result: Result) -> Golden:
    precision = result.outcome.ran.get("precision", "float32")
    precisions = {port.name: precision for port in spec.case.model.outputs if precision != "float32"}
    witness = Witness(str(result.cell), result.outcome.outputs, result.cell, result.outcome.ran)
    return Golden("cell", f"{result.cell}, the baseline.", witness, precisions=precisions)
