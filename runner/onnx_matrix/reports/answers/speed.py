"""The words for latency, load time and peak memory."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from onnx_matrix.qualification import Candidate, Qualification, Timed
from onnx_matrix.reports.document import Check, ScreenBlock, Section, Summary, Table, Text, Tone
from onnx_matrix.reports.result_view import urgency
from onnx_matrix.reports.text import clean, counted, distinct, fold_names, shorten
from onnx_matrix.tolerance import SpeedMeasure

if TYPE_CHECKING:
    from onnx_matrix.execution.speed import Ratio

_TONES: dict[str, Tone] = {"worse": "bad", "unsettled": "unknown", "better": "good", "same": "quiet"}
_SECONDS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"))
_BYTES = ((1e9, "GB"), (1e6, "MB"))
_MAX_ON_SCREEN = 24
_MAX_IN_BANNER = 6
_MAX_ROWS = 1000
_SLIGHT = "same (slight)"
_NO_GAIN = "no gain"
_NOTES = {
    _SLIGHT: "Slight: the difference is too small to matter, whatever its ratio.",
    _NO_GAIN: "No gain: the figure is better, but the outputs are wrong or in doubt.",
    "unsettled": "Unsettled: the limit is inside the interval, or --timeout left too few rounds. "
    "A quieter machine narrows the interval.",
}


def figure(measure: SpeedMeasure, amount: float) -> str:
    """Return seconds or bytes in a unit that suits them."""
    units = _BYTES if measure == "memory" else _SECONDS
    size, name = next((unit for unit in units if amount >= unit[0]), units[-1])
    number = amount / size
    return f"{number:.0f} {name}" if number >= 10 else f"{number:.1f} {name}"


def ratio_words(ratio: "Ratio | Timed") -> str:
    """Return a phrase such as "1.50x (1.45 to 1.56), from 184 MB to 276 MB"."""
    figures = f"from {figure(ratio.measure, ratio.before)} to {figure(ratio.measure, ratio.after)}"
    return f"{_number(ratio.ratio)}x ({_interval(ratio)}), {figures}"


def conclusion(candidates: Sequence[Candidate]) -> list[str]:
    """Return the sentence that names what got worse in these candidates, if anything did."""
    worse = [row for row in _rows_of(candidates) if _tone(row) == "bad"]
    names = distinct(f"{row.measure} of {row.case}" for row in worse)
    return [f"Worse: {fold_names(names)}."] if names else []


def in_banner(qualification: Qualification) -> list[str]:
    """Return a sentence for each of the first few measures that block a candidate."""
    rows = [row for row in _by_urgency(_rows_of(qualification.candidates)) if row.blocks]
    lines = []
    for row in rows[:_MAX_IN_BANNER]:
        lines.append(f"{row.change.capitalize()}: {row.measure} of {row.case} on {row.cell}, {_detail(row)}")
    if len(rows) > _MAX_IN_BANNER:
        lines.append(f"And {counted(len(rows) - _MAX_IN_BANNER, 'more measure')} worse or unsettled.")
    return lines


def summary(qualification: Qualification) -> Summary:
    """Give a table for each cell that was timed."""
    rows = _rows_of(qualification.candidates)
    by_cell: dict[str, list[Timed]] = {}
    for row in rows:
        by_cell.setdefault(row.cell, []).append(row)
    paragraphs = [_on_screen(of_cell) for of_cell in by_cell.values()]
    return [*paragraphs, [Text(note, "note") for note in _notes(rows)]]


def section(qualification: Qualification) -> Section:
    every_row = _by_urgency(_rows_of(qualification.candidates))
    rows = every_row[:_MAX_ROWS]
    table = Table(
        ("Case", "On", "Measure", "Baseline", "Candidate", "Ratio", "Interval", "Limit", "Change"),
        tuple((row.case, row.cell, *_columns(row), _word(row)) for row in rows),
        tuple(map(_tone, rows)),
    )
    notes = _notes(rows)
    if len(every_row) > _MAX_ROWS:
        notes.append(f"And {len(every_row) - _MAX_ROWS:,} more, which --json has.")
    return Section("Speed and memory", (table, *map(Text, notes)), "speed")


def checks(qualification: Qualification) -> tuple[Check, ...]:
    """Give a check for each measure of each case on each cell."""
    found = []
    for row in _rows_of(qualification.candidates):
        message = f"{_word(row)}: {_detail(row)}"
        found.append(Check(f"{row.cell} speed", f"{row.case}: {row.measure}", _tone(row), message))
    return tuple(found)


def _on_screen(rows: Sequence[Timed]) -> list[ScreenBlock]:
    """Give one cell's table. Of a long one, only the most urgent rows are shown."""
    shown = rows if len(rows) <= _MAX_ON_SCREEN else _by_urgency(rows)[:_MAX_ON_SCREEN]
    lines = []
    for row in shown:
        word = "WORSE" if _tone(row) == "bad" else _word(row)
        lines.append((shorten(clean(row.case), 24), *_columns(row), word))
    blocks: list[ScreenBlock] = [
        Text(f"Speed and memory of {rows[0].cell}, against {rows[0].baseline}", "heading"),
        Table(("", "", "before", "after", "ratio", "interval", "limit", "change"), tuple(lines)),
    ]
    if len(rows) > len(shown):
        blocks.append(Text(f"And {len(rows) - len(shown):,} more; --json and --html have them.", "line"))
    return blocks


def _rows_of(candidates: Sequence[Candidate]) -> list[Timed]:
    return [row for candidate in candidates for row in candidate.speed]


def _by_urgency(rows: Iterable[Timed]) -> list[Timed]:
    return sorted(rows, key=lambda row: (row.change == "same", urgency(_tone(row))))


def _notes(rows: Sequence[Timed]) -> list[str]:
    words = set(map(_word, rows))
    return [note for word, note in _NOTES.items() if word in words]


def _columns(row: Timed) -> tuple[str, ...]:
    figures = figure(row.measure, row.before), figure(row.measure, row.after)
    return row.measure, *figures, f"{_number(row.ratio)}x", _interval(row), f"{row.limit:g}x"


def _detail(row: Timed) -> str:
    return f"{ratio_words(row)}. The limit is {row.limit:g}x."


def _word(row: Timed) -> str:
    if row.waived:
        return f"{row.change}, waived"
    if row.is_no_gain:
        return _NO_GAIN
    return _SLIGHT if row.is_slight else row.change


def _tone(row: Timed) -> Tone:
    return "known" if row.waived or row.is_no_gain else _TONES[row.change]


def _interval(ratio: "Ratio | Timed") -> str:
    return f"{_number(ratio.low)} to {_number(ratio.high)}"


def _number(ratio: float) -> str:
    if ratio >= 10:
        return f"{ratio:.0f}"
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"
