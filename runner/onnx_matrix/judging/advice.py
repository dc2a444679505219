"""The tolerance that a verdict offers. Whoever follows it must not be hiding a fault."""

from collections.abc import Sequence

from onnx_matrix.judging.comparison import Comparison
from onnx_matrix.judging.settings import CompareSettings
from onnx_matrix.judging.verdict import Difference
from onnx_matrix.values import is_float

# The mildest real fault that was tried has a relative error of 0.014.
_MAX_ERROR = 0.01
_MAX_NAMED_OUTPUTS = 3
_COULD_BE_A_FAULT = "A fault could hide in this noise."


def on_noise(comparisons: Sequence[Comparison], settings: CompareSettings) -> str:
    """Return the sentence of advice on differences that are all within the noise. It may be empty."""
    atols: dict[str, float] = {}
    for comparison in comparisons:
        for difference in comparison.differences:
            if not _is_only_rounding(difference, settings):
                return _COULD_BE_A_FAULT
            name = difference.output
            atols[name] = max(each.atols.get(name, 0.0) for each in comparisons)
    if len(atols) > _MAX_NAMED_OUTPUTS:
        return ""
    if _has_one_float_output(settings):
        return f"To accept it, set atol={max(atols.values()):g}."
    # An atol with no name would loosen the other outputs too, and would not reach integers.
    named = " and ".join(f"atol={atol:g} for '{name}'" for name, atol in atols.items())
    return f"To accept it, set {named}."


def _is_only_rounding(difference: Difference, settings: CompareSettings) -> bool:
    """Whether a difference that is within the noise is also too slight for a fault.

    One rounding that flips moves a quantised output as far as a lost bias does, and no index is near another.
    """
    if settings.is_quantised(difference.output) or difference.measure == "share":
        return False
    return difference.error is not None and difference.error <= _MAX_ERROR


def _has_one_float_output(settings: CompareSettings) -> bool:
    return [is_float(port.dtype) for port in settings.ports.values()] == [True]
