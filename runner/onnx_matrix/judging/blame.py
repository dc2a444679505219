"""The verdict on a failure that the model itself caused."""

from onnx_matrix.judging.verdict import Verdict
from onnx_matrix.reasons import Reason


def may_be_the_models(verdict: Verdict) -> bool:
    """Whether this is a failure that a contradiction could account for. A hang or a lack of memory is not."""
    return verdict.status in ("error", "crash") and verdict.reason != Reason.OUT_OF_MEMORY


def reconsider(verdict: Verdict, cause: str) -> Verdict:
    """Return the verdict of a cell that is known to fail for this cause."""
    if not may_be_the_models(verdict):
        return verdict
    detail = (
        f"The model contradicts itself or its inputs: {cause}. Mend that, and run it again. "
        f"The runtime's {verdict.status}: {verdict.detail}"
    )
    return Verdict("inconclusive", Reason.CONTRADICTORY_MODEL, detail)
