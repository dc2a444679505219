"""The checks of regions that one command has gathered, keyed by what they depend on."""

from collections.abc import Sequence

from onnx_matrix import storage
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.judging import Golden, regions
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.judging.verdict import RegionCheck
from onnx_matrix.reasons import Reason


class RegionTable:
    """Cells that gave the same outputs share one check, since it shows that those outputs are right."""

    def __init__(self, evidence_runner: EvidenceRunner) -> None:
        self._evidence_runner = evidence_runner
        self._checks: dict[str, dict[str, RegionCheck]] = {}
        self._tried: set[tuple[str, str, str]] = set()

    def get(self, spec: CaseSpec) -> dict[str, RegionCheck]:
        """Return the case's checks, as `Evidence.regions` holds them."""
        return dict(self._checks.get(_case_key(spec), {})) if self._checks else {}

    def gather(self, spec: CaseSpec, golden: Golden, results: Sequence[Result]) -> bool:
        """Check the regions of each result that they could settle. Returns whether a check was added."""
        unsettled = [result for result in results if _may_be_flips(spec, golden, result)]
        if not unsettled or not _can_be_severed(spec, golden):
            return False
        from onnx_matrix.evidence.regions import RegionChecker  # it needs numpy and protobuf

        checker = RegionChecker(spec.case, golden, self._evidence_runner)
        case_key = _case_key(spec)
        checks = self._checks.setdefault(case_key, {})
        added = False
        for result in unsettled:
            key = regions.key(golden, result.outcome)
            attempt = (case_key, key, str(result.cell))
            if attempt in self._tried or (key in checks and checks[key].unchanged):
                continue
            self._tried.add(attempt)
            if check := checker.check(result.cell, result.outcome):
                checks[key] = check
                added = True
        return added

    def gather_steps(self, spec: CaseSpec, golden: Golden, results: Sequence[Result]) -> bool:
        """Check step by step each rollout that is within the noise. Returns whether a check was added."""
        if not _can_be_severed(spec, golden):
            return False
        from onnx_matrix.evidence import step_checks  # it needs numpy

        checks = self._checks.setdefault(_case_key(spec), {})
        added = False
        for result in results:
            if result.verdict.reason != Reason.WITHIN_NOISE:
                continue
            key = regions.key(golden, result.outcome)
            if key in checks:
                continue
            if check := step_checks.check(
                spec.case, spec.tolerance, golden, result.outcome, self._evidence_runner
            ):
                checks[key] = check
                added = True
        return added


def _may_be_flips(spec: CaseSpec, golden: Golden, result: Result) -> bool:
    if result.status == "pass" or result.outcome.state != "ok":
        return False
    settings = settings_for(spec.case, spec.tolerance, storage.cached_blobs(), golden)
    return any(regions.may_be_flips(each, settings) for each in result.verdict.differences)


def _can_be_severed(spec: CaseSpec, golden: Golden) -> bool:
    """Whether the golden is a model on cells that can be run again."""
    if any(side.cell is None for side in golden.sides):
        return False
    # Another model's golden that was recorded comes from a file that may since have changed.
    return not golden.model or spec.golden.kind == "model"


def _case_key(spec: CaseSpec) -> str:
    case = spec.case
    # A check of steps leaves out the outputs that the tolerance does.
    tolerance = spec.tolerance if case.has_steps else None
    return storage.digest(case.model.digest, case.all_inputs, case.libraries, spec.golden.path, tolerance)
