"""How a result is shown in a cell of the grid. The sign alone tells the status; colour only adds to it."""

from onnx_matrix.collector.results import Result
from onnx_matrix.record import Record
from onnx_matrix.reports.document import Tone
from onnx_matrix.reports.result_view import ResultView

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
_CHANGES = {
    "regressed": "\N{DOWNWARDS ARROW}",
    "waived": "~",
    "fixed": "\N{UPWARDS ARROW}",
    "still-failing": "\N{RIGHTWARDS ARROW}",
    "unsettled": "!",
}
_EMULATED = "\N{MODIFIER LETTER SMALL E}"


class Mark(Record):
    sign: str
    label: str
    tone: Tone


def mark_of(result: Result, view: ResultView) -> Mark:
    sign = _SIGNS[result.status]
    label = view.label(result)
    if result.is_golden:
        sign = "\N{BLACK STAR}"
    elif result.status == "pass" and not result.verdict.identical:
        sign = "\N{ALMOST EQUAL TO}"
        label = label.replace("pass", "pass within tolerance", 1)
    if result.status == "pass" and result.outcome.emulated:
        sign += _EMULATED
        label += f", {result.outcome.emulation}"
    if change := view.change_kind(result):
        sign += _CHANGES.get(change, "")
    elif view.expects_failure(result) or result.excused:
        sign += "*" if result.expected else "!"
    return Mark(sign, label, view.tone(result))
