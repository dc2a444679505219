"""Which outputs a verdict compared by value, and the sentences that say so."""

from collections.abc import Sequence

from onnx_matrix.judging import blanks
from onnx_matrix.judging.comparison import RANDOM, Comparison
from onnx_matrix.judging.settings import CompareSettings
from onnx_matrix.judging.verdict import Unchecked

_LEFT_TO_CHANCE = (
    "With no second run known to draw alike, a random output is checked only for its type, "
    "its declared shape, NaN, infinities and being constant."
)


def unchecked_outputs(comparison: Comparison, blank: dict[str, str]) -> tuple[Unchecked, ...]:
    """Return the outputs whose values were compared in no data set, and the blank ones that agree."""
    reasons = {name: why for name, why in comparison.unchecked.items() if name not in comparison.compared}
    differing = {difference.output for difference in comparison.differences}
    for name, why in blank.items():
        if name in comparison.compared and name not in differing:
            reasons[name] = why
    return tuple(Unchecked(name, why) for name, why in reasons.items())


def seeded_outputs(
    settings: CompareSettings, comparison: Comparison, unchecked: Sequence[Unchecked]
) -> tuple[str, ...]:
    """Return the random outputs that were compared by value."""
    left_out = comparison.left_to_chance | {each.output for each in unchecked}
    return tuple(name for name, port in settings.ports.items() if port.random and name not in left_out)


def note(unchecked: Sequence[Unchecked], seeded: Sequence[str]) -> str:
    """Return the sentences on how much a pass covers, or nothing if it covers all."""
    return f"{unchecked_note(unchecked)} {seeded_note(seeded)}".strip()


def seeded_note(seeded: Sequence[str]) -> str:
    """Return the sentence that names the random outputs that were compared, or nothing if there are none."""
    return (
        f"Compared by value on one set of random draws, alike on both sides: {', '.join(seeded)}."
        if seeded
        else ""
    )


def unchecked_note(unchecked: Sequence[Unchecked]) -> str:
    """Return the sentence that names these outputs, or nothing if there are none."""
    names = ", ".join(f"{each.output} ({each.why})" for each in unchecked)
    if not names:
        return ""
    note = f"Not compared by value: {names}."
    if any(each.why == RANDOM for each in unchecked):
        note += f" {_LEFT_TO_CHANCE}"
    return note


def lacks_real_inputs(unchecked: Sequence[Unchecked]) -> bool:
    """Whether generated inputs are why one of these outputs was not compared."""
    return any(each.why in (blanks.EMPTY, blanks.NOT_FINITE) for each in unchecked)
