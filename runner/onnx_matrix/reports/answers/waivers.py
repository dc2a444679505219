"""The words for what a qualification waived, for its unused waivers, and for those that would accept it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx_matrix.collector.results import Run
from onnx_matrix.qualification import Qualification, UnusedWaiver, Waived
from onnx_matrix.qualification.candidates import Proposal
from onnx_matrix.reports.answers.changes import name_cells, waiver_terms
from onnx_matrix.reports.document import Code, ScreenBlock, Section, Summary, Table, Text, Tone
from onnx_matrix.reports.messages import brief, plain_message
from onnx_matrix.reports.result_view import change_word
from onnx_matrix.reports.text import counted, distinct, fold_names, shorten

_MAX_PROPOSALS = 12
_MAX_CASES = 6
_ANY_REASON = "your reason"


def conclusion(qualification: Qualification) -> list[str]:
    """Return the sentences that name what the qualifying candidate owes to waivers, and the unused ones."""
    sentences = []
    if qualification.newest and qualification.newest.waived:
        cases = distinct(each.case for each in qualification.newest.waived)
        sentences.append(f"Waived: {fold_names(cases)}.")
    expired = sum(each.expired for each in qualification.unused_waivers)
    if expired:
        sentences.append(f"{counted(expired, 'waiver')} expired.")
    if unmatched := len(qualification.unused_waivers) - expired:
        sentences.append(f"{counted(unmatched, 'waiver')} matched nothing.")
    return sentences


def sentences(qualification: Qualification, run: Run) -> list[str]:
    """Return a sentence for each waiver that was used, and for each that was not."""
    lines = []
    for group in _by_waiver(qualification):
        lines.append(f"Waived: {_place(group, run)} ({waiver_terms(group[0])}).")
    for unused in qualification.unused_waivers:
        lines.append(f"Unused waiver at {_name(unused)}. {unused.detail}")
    return lines


def summary(qualification: Qualification, run: Run) -> Summary:
    """Give an entry for each waiver, used or not, and then the waivers that would accept the regressions."""
    paragraphs: Summary = []
    for group in _by_waiver(qualification):
        first = group[0]
        title = Text(f"waived: {_place(group, run)} ({waiver_terms(first)})", "title", "known")
        detail = f"{change_word(first.change).capitalize()}: {shorten(plain_message(first.detail), 430)}"
        paragraphs.append([title, Text(detail, "detail")])
    for unused in qualification.unused_waivers:
        title = Text(f"unused waiver: {_name(unused)}", "title", "unknown")
        paragraphs.append([title, Text(unused.detail, "detail")])
    paragraphs.append(_proposals_on_screen(qualification))
    return paragraphs


def sections(qualification: Qualification, run: Run) -> list[Section]:
    """Give the sections of a report that have something to say of waivers."""
    found = []
    if waived := _all_waived(qualification):
        found.append(Section("Waived", (_waived_table(waived, run),)))
    if qualification.unused_waivers:
        rows = tuple((_name(each), each.detail) for each in qualification.unused_waivers)
        found.append(Section("Unused waivers", (Table(("Waiver", "Why it waives nothing"), rows),)))
    if entries := _proposals(qualification):
        blocks = (Text(_where_to_paste(qualification)), Code("\n".join(_as_yaml(entries, qualification))))
        found.append(Section("To accept the regressions", blocks))
    return found


def _all_waived(qualification: Qualification) -> list[Waived]:
    return [each for candidate in qualification.candidates for each in candidate.waived]


def _by_waiver(qualification: Qualification) -> list[list[Waived]]:
    """Group what was waived by the waiver's terms and the kind of change."""
    groups: dict[object, list[Waived]] = {}
    for each in _all_waived(qualification):
        groups.setdefault((each.why, each.until, _parts(each), each.change), []).append(each)
    return list(groups.values())


def _place(group: Sequence[Waived], run: Run) -> str:
    cases = fold_names(distinct(each.case for each in group), _MAX_CASES)
    place = f"{cases} on {name_cells((each.cell for each in group), run)}"
    parts = _parts(group[0])
    return f"{fold_names(parts)} of {place}" if parts else place


def _parts(waived: Waived) -> tuple[str, ...]:
    """Return the outputs or the measure that is waived. There is none where it is the whole case."""
    return (waived.measure,) if waived.measure else waived.outputs


def _name(unused: UnusedWaiver) -> str:
    """Name a waiver by where it was written, what it is for, and its reason."""
    waiver = unused.waiver
    parts = [*waiver.case, *waiver.cells, *waiver.output, *waiver.measure, *waiver.status]
    return f"{waiver.source}, for {fold_names(parts, _MAX_CASES)} ({waiver.why})"


def _waived_table(waived: Sequence[Waived], run: Run) -> Table:
    """Give one row for each case that was waived in one way, on however many cells."""
    groups: dict[object, list[Waived]] = {}
    for each in waived:
        shown = each.case, _parts(each), each.change, each.why, each.until, brief(each.detail)
        groups.setdefault(shown, []).append(each)
    rows = []
    for group in groups.values():
        first = group[0]
        cells = name_cells((each.cell for each in group), run, 3)
        what = f"{fold_names(_parts(first))} of {first.case}" if _parts(first) else first.case
        rows.append((what, change_word(first.change), cells, waiver_terms(first), brief(first.detail)))
    tones: tuple[Tone, ...] = tuple("known" for _ in rows)
    return Table(("Case", "Change", "On", "Waived because", "Detail"), tuple(rows), tones)


def _proposals_on_screen(qualification: Qualification) -> list[ScreenBlock]:
    entries = _proposals(qualification)
    if not entries:
        return []
    blocks: list[ScreenBlock] = [Text(_where_to_paste(qualification))]
    # As lines, since a block of code is indented on the screen, and YAML depends on its indentation.
    blocks += [Text(line, "line") for line in _as_yaml(entries[:_MAX_PROPOSALS], qualification)]
    if len(entries) > _MAX_PROPOSALS:
        more = f"# And {len(entries) - _MAX_PROPOSALS:,} more; --json and --html have them all."
        blocks.append(Text(more, "line"))
    return blocks


def _where_to_paste(qualification: Qualification) -> str:
    if not qualification.matrix:
        place = "save this as waivers.yaml, name that file before the cases"
    elif qualification.indent is None:
        place = f"write the key 'qualify' in {qualification.matrix} in this form, with what it has now"
    elif "qualify" in qualification.keys_to_add:
        place = f"add this to {qualification.matrix}"
    elif qualification.keys_to_add:
        place = f"add this under the key 'qualify' in {qualification.matrix}"
    else:
        place = f"add this under the key 'waive' in {qualification.matrix}"
    return f"If you can live with what regressed, {place}, and give the reason:"


def _proposals(qualification: Qualification) -> list[dict[str, Sequence[str]]]:
    """Return the keys of each waiver to propose. Those that differ only in their cell become one."""
    cells: dict[Proposal, list[str]] = {}
    for candidate in qualification.candidates:
        for proposal in candidate.waivers_needed:
            cells.setdefault(replace(proposal, cells=""), []).append(proposal.cells)
    entries: list[dict[str, Sequence[str]]] = []
    for proposal, names in cells.items():
        entries.append(
            {
                "case": [proposal.case],
                "cells": names,
                "output": proposal.output,
                "measure": proposal.measure,
                "status": proposal.status,
                "why": [_ANY_REASON],
            }
        )
    return entries


def _as_yaml(entries: Sequence[Mapping[str, Sequence[str]]], qualification: Qualification) -> list[str]:
    """Return the lines to paste: the keys that the matrix lacks, and a line for each waiver."""
    keys = ("qualify", "waive") if qualification.indent is None else qualification.keys_to_add
    margin = " " * (qualification.indent or 0)
    lines = []
    for key in keys:
        lines.append(f"{margin}{key}:")
        margin += "  "
    return lines + [f"{margin}- {_on_one_line(entry)}" for entry in entries]


def _on_one_line(entry: Mapping[str, Sequence[str]]) -> str:
    """Return a waiver as YAML. If a name has a character that a screen would lose, all are escaped."""
    import yaml

    keys: dict[str, object] = {}
    is_printable = True
    for key, texts in entry.items():
        if texts:
            keys[key] = list(texts) if len(texts) > 1 else texts[0]
            is_printable &= all(text.isprintable() for text in texts)
    text: str = yaml.safe_dump(
        keys,
        default_flow_style=True,
        default_style=None if is_printable else '"',
        allow_unicode=is_printable,
        sort_keys=False,
        width=math.inf,
    )
    return text.strip()
