"""A qualification on one screen, and as JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

from tabulate import tabulate

from onnx_matrix.cell import Cell
from onnx_matrix.collector import Run
from onnx_matrix.qualification import Candidate, Change, Gap, Kind, Qualification
from onnx_matrix.reports.answers import explanation
from onnx_matrix.reports.text import Screen, clean, counted, fold_cells, fold_names, plain_message, shorten

_MAX_BLOCKS = 12
_MAX_NAMES = 6
_MAX_OPERATORS = 25
_COLOURS = {"go": "green", "no-go": "alarm", "incomplete": "yellow"}
_TITLES: dict[Kind, str] = {
    "fixed": "Fixed",
    "still-failing": "Still failing",
    "within-tolerance": "Changed within tolerance",
}
_HEADS: dict[Kind, str] = {
    "regressed": "regressed",
    "unsettled": "unsettled",
    "fixed": "fixed",
    "still-failing": "still\nfailing",
    "within-tolerance": "within\ntolerance",
    "identical": "identical",
}


def as_json(found: Qualification) -> dict[str, Any]:
    return {
        "exit_code": found.exit_code,
        "folder": found.folder,
        "baseline": found.baseline,
        "newest": found.newest.cell if found.newest else None,
        "conclusion": conclusion(found),
        "candidates": found.candidates,
        "notes_by_case": found.notes_by_case,
        "explanations": [explanation.as_json(each) for each in found.explanations],
    }


def conclusion(found: Qualification) -> str:
    """The newest release that qualifies, and what was not covered."""
    newest = found.newest
    if newest:
        answer = f"The newest that qualifies is {newest.cell}."
    else:
        answer = "No candidate qualifies." if found.exit_code == 1 else "No candidate could be qualified."
    sentences = [answer]
    if unsettled := _unsettled_cases(found):
        sentences.append(f"Unsettled: {fold_names(unsettled)}.")
    if places := _uncovered_places(found):
        sentences.append(f"Not covered: {fold_names(places, 4)}.")
    if not unsettled and not places:
        sentences.append("Every case was checked on every platform.")
    return " ".join(sentences)


def not_covered(found: Qualification) -> list[str]:
    """Return a sentence for each gap that the conclusion speaks of, with the names of its cases."""
    sentences = []
    for candidate in _concluded_on(found):
        for gap in candidate.not_covered:
            cases = f"{fold_names(gap.cases, _MAX_NAMES)} on " if gap.cases else ""
            sentences.append(f"{cases}{gap.cell}: {shorten(gap.detail, 1000)}")
    if len(sentences) > _MAX_BLOCKS:
        sentences[_MAX_BLOCKS:] = [_more_gaps(len(sentences) - _MAX_BLOCKS)]
    return sentences


def _more_gaps(number: int) -> str:
    return f"And {number:,} more not covered; --json has them all."


def _concluded_on(found: Qualification) -> Sequence[Candidate]:
    return [found.newest] if found.newest else found.candidates


def _unsettled_cases(found: Qualification) -> list[str]:
    """Leave out those whose cell could not be had: a gap names them."""
    cases = []
    for candidate in _concluded_on(found):
        cases += [change.case for change in candidate.only("unsettled") if change.ran]
    return list(dict.fromkeys(cases))


def _uncovered_places(found: Qualification) -> list[str]:
    candidates = _concluded_on(found)
    places = []
    for candidate in candidates:
        for gap in candidate.not_covered:
            # One candidate's gap is named in full; a platform that all of them lack is named once.
            common = len(candidates) > 1 and _all_lack(candidates, gap)
            place = _platform(gap.cell) if common else gap.cell
            if gap.outputs:
                place = f"{fold_names(gap.outputs)} of {fold_names(gap.cases, 1)} on {place}"
            elif gap.cases:
                place = f"{counted(len(gap.cases), 'case')} on {place}"
            places.append(f"{place} ({gap.reason})")
    return list(dict.fromkeys(places))


def _platform(cell: str) -> str:
    head, slash, rest = cell.partition("/")
    return head.partition("@")[0] + slash + rest


def _all_lack(candidates: Sequence[Candidate], gap: Gap) -> bool:
    return all(
        any((_platform(g.cell), g.reason) == (_platform(gap.cell), gap.reason) for g in candidate.not_covered)
        for candidate in candidates
    )


def render(found: Qualification, run: Run, screen: Screen) -> str:
    cells = {str(cell): cell for cell in run.plan.cells}
    blocks = [
        _decisions(found, run, screen),
        *_in_detail(found, "regressed", cells, screen),
        *_in_detail(found, "unsettled", cells, screen),
        *(_in_brief(found, kind, cells, screen) for kind in _TITLES),
        _operators(found, screen),
        _gaps(found, cells, screen),
        _warnings(run, screen),
        *(explanation.render(each, screen) for each in found.explanations),
    ]
    colour = {0: "green", 1: "alarm", 3: "yellow"}[found.exit_code]
    # Neither a command nor the conclusion is wrapped: one is pasted, and the other read with `tail -1`.
    ending = [
        clean(f"Results: {found.folder}"),
        *_next_step(found, run),
        screen.paint(conclusion(found), colour),
    ]
    return "\n\n".join(filter(None, [*blocks, "\n".join(ending)]))


def _decisions(found: Qualification, run: Run, screen: Screen) -> str:
    cell_pairs = (cell_pair for candidate in found.candidates for cell_pair in candidate.platforms.items())
    platforms = dict.fromkeys(
        " to ".join(dict.fromkeys([_platform(before), _platform(after)])) for after, before in cell_pairs
    )
    where = f" on {', '.join(platforms)}" if any("/" in platform for platform in platforms) else ""
    lines = [screen.wrap(f"From {found.baseline}, {counted(len(run.plan.subjects), 'case')}{where}:"), ""]
    width = max(len(candidate.cell) for candidate in found.candidates)
    word = max(len(candidate.decision) for candidate in found.candidates)
    for candidate in found.candidates:
        start = f"  {candidate.cell:{width}}  "
        indent = " " * min(len(start) + word + 2, screen.width // 2)
        line = screen.wrap(candidate.summary, indent, f"{start}{candidate.decision:{word}}  ")
        painted = screen.paint(candidate.decision, _COLOURS[candidate.decision])
        lines.append(start + painted + line[len(start) + len(candidate.decision) :])
    return "\n".join(lines)


def _named(names: Iterable[str], cells: dict[str, Cell]) -> str:
    wanted = dict.fromkeys(names)
    folded = fold_cells((cells[name] for name in wanted if name in cells), list(cells.values()))
    return fold_names([*folded, *(name for name in wanted if name not in cells)], 4)


def _in_detail(found: Qualification, kind: Kind, cells: dict[str, Cell], screen: Screen) -> list[str]:
    groups = _told_alike(found.distinct(kind))
    word, colour = ("REGRESSED", "alarm") if kind == "regressed" else (kind, "yellow")
    blocks = []
    for group in groups[:_MAX_BLOCKS]:
        cases = list(dict.fromkeys(change.case for change in group))
        title = f"{word}: {fold_names(cases)} on {_named((change.cell for change in group), cells)}"
        detail = screen.wrap(shorten(plain_message(group[0].detail), 430), "  ")
        blocks.append(f"{screen.paint(screen.wrap(title, '    ', ''), colour)}\n{detail}".rstrip())
    if len(groups) > _MAX_BLOCKS:
        blocks.append(f"And {len(groups) - _MAX_BLOCKS:,} more {kind}; --json and --html have them all.")
    return blocks


def _told_alike(causes: list[list[Change]]) -> list[list[Change]]:
    """Split each cause's changes by case and message. Every cause's first group precedes the rest."""
    firsts, others = [], []
    for changes in causes:
        alike: dict[tuple[str, str], list[Change]] = {}
        for change in changes:
            alike.setdefault((change.case, plain_message(change.detail)), []).append(change)
        first, *rest = alike.values()
        firsts.append(first)
        others += rest
    return firsts + others


def _in_brief(found: Qualification, kind: Kind, cells: dict[str, Cell], screen: Screen) -> str:
    places: dict[str, list[str]] = {}
    for candidate in found.candidates:
        for change in candidate.only(kind):
            places.setdefault(change.case, []).append(change.cell)
    alike: dict[tuple[str, ...], list[str]] = {}
    for case, names in places.items():
        alike.setdefault(tuple(names), []).append(case)
    lines = [
        screen.wrap(f"{_TITLES[kind]} on {_named(where, cells)}: {fold_names(cases, _MAX_NAMES)}", "  ", "")
        for where, cases in list(alike.items())[:_MAX_BLOCKS]
    ]
    rest = sum(map(len, list(alike.values())[_MAX_BLOCKS:]))
    return "\n".join(lines + [f"And {counted(rest, 'more case')}, in --json."] * bool(rest))


def _operators(found: Qualification, screen: Screen) -> str:
    """For the newest candidate; --json has the others."""
    candidate = found.candidates[-1]
    if not candidate.operators:
        return ""
    news: list[Kind] = ["regressed", "unsettled", "fixed", "within-tolerance"]
    few = len(candidate.operators) <= _MAX_OPERATORS
    shown = [name for name, counts in candidate.operators.items() if few or counts.keys() & news]
    shown.sort(key=lambda name: [kind not in candidate.operators[name] for kind in news])
    rows = {name: [candidate.operators[name]] for name in shown[:_MAX_OPERATORS]}
    if rest := [counts for name, counts in candidate.operators.items() if name not in rows]:
        rows[f"({len(rest)} others)"] = rest
    kinds = [kind for kind in _HEADS if kind in candidate.counts]
    body = [
        [shorten(name, 24), *(sum(counts.get(kind, 0) for counts in group) or "" for kind in kinds)]
        for name, group in rows.items()
    ]
    table = tabulate(
        body, ["", *(_HEADS[kind] for kind in kinds)], colalign=["left", *["right"] * len(kinds)]
    )
    return f"{screen.paint(f'By operator, on {candidate.cell}', 'bold')}\n{table}"


def _gaps(found: Qualification, cells: dict[str, Cell], screen: Screen) -> str:
    groups: dict[tuple[str, bool, tuple[str, ...]], list[Gap]] = {}
    for candidate in found.candidates:
        for gap in candidate.not_covered:
            groups.setdefault((gap.detail, gap.blocking, gap.cases), []).append(gap)
    lines = []
    for (detail, blocking, cases), gaps in list(groups.items())[:_MAX_BLOCKS]:
        what = f"{fold_names(cases)} on " if cases else ""
        optional = "" if blocking or cases else " (optional)"
        title = screen.wrap(
            f"not covered{optional}: {what}{_named((g.cell for g in gaps), cells)}", "    ", ""
        )
        lines += [
            screen.paint(title, "yellow" if blocking else "dim"),
            screen.wrap(shorten(detail, 1000), "  "),
        ]
    if len(groups) > _MAX_BLOCKS:
        lines.append(_more_gaps(len(groups) - _MAX_BLOCKS))
    return "\n".join(lines)


def _warnings(run: Run, screen: Screen) -> str:
    said: dict[str, list[str]] = {}
    for spec in run.plan.subjects:
        warnings = (f"Warning: {warning}" for warning in run.evidence[spec.case.name].golden.warnings)
        for note in (*warnings, *spec.case.notes):
            said.setdefault(note, []).append(spec.case.name)
    ranked = sorted(said, key=lambda note: not note.startswith("Warning"))[:_MAX_NAMES]
    return "\n".join(screen.wrap(f"{fold_names(said[note], 2)}: {note}", "  ", "") for note in ranked)


def _next_step(found: Qualification, run: Run) -> list[str]:
    for change, *_ in [] if found.explanations else found.distinct("regressed")[:1]:
        spec = run.subject(change.case)
        # `explain` refuses a good cell that fails, unless the model is bare and that cell becomes its golden.
        bare = not spec.case.has_expected and spec.golden.kind == "auto"
        good = change.before == "pass" or (bare and change.before in ("mismatch", "inconclusive"))
        command = spec.command("explain", "--on", change.cell, *["--good", change.baseline] * good)
        return [clean(f"Next: {command}")]
    unrun = any(result.status == "unavailable" and not result.excused for result in run.results)
    return ["Next: onnx-matrix doctor"] if unrun else []
