"""The further noise of a CPU that adds up float16 products in float16, and so rounds after every term."""

import math
from collections.abc import Mapping
from dataclasses import replace

from onnx_matrix.host import arch_named
from onnx_matrix.judging.verdict import Difference

# The roundings of a sum of this many terms are as large as the noise that is measured for its product.
_TERMS_LIKE_THE_NOISE = 100
# Their relative error where all terms have one sign. There the measured noise averages out, and they do not.
_ERROR_OF_THOSE_TERMS = 2.3e-3


def are_possible(ran: Mapping[str, str]) -> bool:
    """Whether a run with these facts may have made such sums. On x86-64 they are made in float32."""
    return arch_named(ran.get("machine", "")) == "arm64"


def allowed_for(difference: Difference, terms: int) -> Difference:
    """Return the difference with the noise to expect from sums of this many terms, which grows as a root."""
    if terms <= _TERMS_LIKE_THE_NOISE or difference.measure != "relative":
        return difference
    growth = math.sqrt(terms / _TERMS_LIKE_THE_NOISE)
    return replace(
        difference, coarser=difference.coarser * growth, least_noise=_ERROR_OF_THOSE_TERMS * growth
    )
