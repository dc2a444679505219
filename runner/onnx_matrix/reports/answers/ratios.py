"""One measured ratio as a word, a row of a table, a point of a plot or a check."""

from collections.abc import Sequence

from onnx_matrix.execution.speed.phrases import Measured, figure, interval, ratio_words, times
from onnx_matrix.reports.document import Check, Point, Table, Tone

TONES: dict[str, Tone] = {"worse": "bad", "unsettled": "unknown", "better": "good", "same": "quiet"}
SLIGHT = "same (slight)"
ABOUT_SLIGHT = "Slight: the difference is too small to matter, whatever its ratio."
NO_GAIN = "no gain"


def change_word(ratio: Measured) -> str:
    return SLIGHT if ratio.is_slight else ratio.change


def columns(ratio: Measured) -> tuple[str, ...]:
    """Return the measure, the two figures, the ratio, its interval and the limit."""
    figures = figure(ratio.measure, ratio.before), figure(ratio.measure, ratio.after)
    return ratio.measure, *figures, times(ratio.ratio), interval(ratio), f"{ratio.limit:g}x"


def detail(ratio: Measured) -> str:
    return f"{ratio_words(ratio)}. The limit is {ratio.limit:g}x."


def table_of(ratios: Sequence[Measured]) -> Table:
    """Give the measures of one case on one cell."""
    return Table(
        ("measure", "before", "after", "ratio", "interval", "limit", "change"),
        tuple((*columns(ratio), change_word(ratio)) for ratio in ratios),
        tuple(TONES[ratio.change] for ratio in ratios),
    )


def check(case: str, cell: str, ratio: Measured, tone: Tone, word: str) -> Check:
    return Check(f"{cell} speed", f"{case}: {ratio.measure}", tone, f"{word}: {detail(ratio)}")


def checks_of(case: str, cell: str, ratios: Sequence[Measured]) -> tuple[Check, ...]:
    return tuple(check(case, cell, ratio, TONES[ratio.change], change_word(ratio)) for ratio in ratios)


def point(label: str, ratio: Measured, tone: Tone, word: str) -> Point:
    return Point(label, f"{word}, {ratio_words(ratio)}", ratio.ratio, (ratio.low, ratio.high), tone)


def baseline_point(label: str) -> Point:
    return Point(label, "the baseline", 1.0, (1.0, 1.0))
