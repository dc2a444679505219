"""Errors in which a runtime states a limit of its own, which are no findings."""

import re

from onnx_matrix.diagnosis.failure import without_particulars
from onnx_matrix.worker.adapters.refusals import says_it_lacks

# Wider than what makes a model `unsupported`: nobody chose a generated model, so a demand on it is enough.
_DEMAND = re.compile(
    r"\b(must|should|only|requires?|required|needs? to|ha(s|ve) to|expects|expected to|at (least|most)"
    r"|not (allowed|permitted)|(cannot|can not|can't) (be|have|handle))\b",
    re.IGNORECASE,
)


def states_a_limit(message: str) -> bool:
    """Whether the message says what the runtime does not take."""
    return says_it_lacks(message) or bool(_DEMAND.search(without_particulars(message)))
