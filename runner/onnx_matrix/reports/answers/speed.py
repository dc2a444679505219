"""What the answer of `qualify` says of latency, load time and peak memory."""

from collections.abc import Iterable, Sequence

from onnx_matrix.qualification import Candidate, Qualification, Timed
from onnx_matrix.reports.answers import ratios
from onnx_matrix.reports.document import (
    Block,
    Check,
    Plot,
    Plots,
    ScreenBlock,
    Section,
    Summary,
    Table,
    Text,
    Tone,
)
from onnx_matrix.reports.result_view import urgency
from onnx_matrix.reports.text import clean, counted, distinct, fold_names, shorten

_MAX_ON_SCREEN = 24
_MAX_IN_BANNER = 6
_MAX_ROWS = 1000
_MAX_PLOTTED = 8
_NOTES = {
    ratios.SLIGHT: ratios.ABOUT_SLIGHT,
    ratios.NO_GAIN: "No gain: the figure is better, but the outputs are wrong or in doubt.",
    "unsettled": "Unsettled: the limit is inside the interval, or --timeout left too few rounds. "
    "A quieter machine narrows the interval.",
}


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
        lines.append(
            f"{row.change.capitalize()}: {row.measure} of {row.case} on {row.cell}, {ratios.detail(row)}"
        )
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
        tuple((row.case, row.cell, *ratios.columns(row), _word(row)) for row in rows),
        tuple(map(_tone, rows)),
    )
    notes = _notes(rows)
    if len(every_row) > _MAX_ROWS:
        notes.append(f"And {len(every_row) - _MAX_ROWS:,} more, which --json has.")
    plots = _plots(_rows_of(qualification.candidates))
    return Section("Speed and memory", (*plots, table, *map(Text, notes)), "speed")


def checks(qualification: Qualification) -> tuple[Check, ...]:
    """Give a check for each measure of each case on each cell."""
    rows = _rows_of(qualification.candidates)
    return tuple(ratios.check(row.case, row.cell, row, _tone(row), _word(row)) for row in rows)


def _plots(rows: Sequence[Timed]) -> list[Block]:
    """Plot each case on each platform that has several candidates, the most urgent first."""
    lines: dict[tuple[str, str], list[Timed]] = {(row.case, row.baseline): [] for row in _by_urgency(rows)}
    for row in rows:
        lines[row.case, row.baseline].append(row)
    several = [line for line in lines.values() if line[0].cell != line[-1].cell]
    plots = []
    for line in several[:_MAX_PLOTTED]:
        for measure in distinct(row.measure for row in line):
            plots.append(_plot([row for row in line if row.measure == measure]))
    return [Plots(tuple(plots))] if plots else []


def _plot(rows: Sequence[Timed]) -> Plot:
    first = rows[0]
    points = [ratios.baseline_point(_label(first.baseline, first.baseline))]
    points += [ratios.point(_label(row.cell, row.baseline), row, _tone(row), _word(row)) for row in rows]
    return Plot(
        f"{first.measure.capitalize()} of {first.case}, against {first.baseline}", first.limit, tuple(points)
    )


def _label(cell: str, baseline: str) -> str:
    """Return a cell's version, with its runtime and its qualifiers only where the baseline has others."""
    release, *qualifiers = cell.split("/")
    runtime = baseline.partition("@")[0]
    own = [qualifier for qualifier in qualifiers if qualifier not in baseline.split("/")]
    return "/".join([release.removeprefix(f"{runtime}@"), *own])


def _on_screen(rows: Sequence[Timed]) -> list[ScreenBlock]:
    """Give one cell's table. Of a long one, only the most urgent rows are shown."""
    shown = rows if len(rows) <= _MAX_ON_SCREEN else _by_urgency(rows)[:_MAX_ON_SCREEN]
    lines = []
    for row in shown:
        word = "WORSE" if _tone(row) == "bad" else _word(row)
        lines.append((shorten(clean(row.case), 24), *ratios.columns(row), word))
    blocks: list[ScreenBlock] = [
        Text(f"Speed and memory of {rows[0].cell}, against {rows[0].baseline}", "heading"),
        Table(("", "", "before", "after", "ratio", "interval", "limit", "change"), tuple(lines)),
    ]
    if len(rows) > len(shown):
        blocks.append(Text(f"And {len(rows) - len(shown):,} more; --json and --html have them.", "line"))
    for row in shown:
        if row.blocks and row.data_set:
            blocks.append(Text(f"The {row.measure} of {row.case} is that in {row.data_set}.", "line"))
    return blocks


def _rows_of(candidates: Sequence[Candidate]) -> list[Timed]:
    return [row for candidate in candidates for row in candidate.speed]


def _by_urgency(rows: Iterable[Timed]) -> list[Timed]:
    return sorted(rows, key=lambda row: (row.change == "same", urgency(_tone(row))))


def _notes(rows: Sequence[Timed]) -> list[str]:
    words = set(map(_word, rows))
    return [note for word, note in _NOTES.items() if word in words]


def _word(row: Timed) -> str:
    if row.waived:
        return f"{row.change}, waived"
    if row.is_no_gain:
        return ratios.NO_GAIN
    return ratios.change_word(row)


def _tone(row: Timed) -> Tone:
    return "known" if row.waived or row.is_no_gain else ratios.TONES[row.change]
