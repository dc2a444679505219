"""How a result is shown in a cell of the grid. The sign alone tells the status; colour only adds to it."""

from dataclasses import dataclass

from onnx_matrix.collector import Result
from onnx_matrix.reports.document import Tone
from onnx_matrix.reports.outline import Outline

_SIGNS = {
    "pass": "\N{CHECK MARK}",
    "mismatch": "\N{NOT EQUAL TO}",
    "error": "E",
    "crash": "\N{MULTIPLICATION X}",
    "timeout": "T",
    "unsupported": "U",
    "unavailable": "\N{EN DASH}",
    "inconclusive": "?",
}
_CHANGES = {"regressed": "\N{DOWNWARDS ARROW}", "fixed": "\N{UPWARDS ARROW}", "unsettled": "!"}


@dataclass(frozen=True)
class Mark:
    sign: str
    label: str
    tone: Tone


def mark_of(result: Result, outline: Outline) -> Mark:
    sign, label, tone = _SIGNS[result.status], outline.label(result), outline.tone(result)
    if result.is_golden:
        sign = "\N{BLACK STAR}"
    elif result.status == "pass" and not result.verdict.identical:
        sign, label = "\N{ALMOST EQUAL TO}", label.replace("pass", "pass within tolerance", 1)
    if outline.qualifying:
        sign += _CHANGES.get(outline.change(result)[0], "")
    elif outline.is_foretold(result) or result.excused:
        sign += "*" if result.expected else "!"
    return Mark(sign, label, tone)
