"""What every answer that rests on a run has: the grid, the windows, the failures and the warnings."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.collector.results import Run
from onnx_matrix.reports import timeline
from onnx_matrix.reports.answers import case_notes, failures, metrics
from onnx_matrix.reports.document import (
    Decision,
    Document,
    ErrorMaps,
    Grid,
    ScreenBlock,
    Section,
    Summary,
    Table,
    Text,
    Timeline,
)
from onnx_matrix.reports.failure_groups import Group
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.reports.run_notes import shown_notes
from onnx_matrix.reports.text import counted

DOCTOR = "onnx-matrix doctor"


def make_document(
    command: str,
    view: ResultView,
    summary: Summary,
    decision: Decision,
    *,
    sections: Sequence[Section] = (),
    operators: Table | None = None,
    failure_groups: Sequence[Group] = (),
) -> Document:
    """Make a document that opens with a command's own decision and sections, and goes on to its run."""
    run = view.run
    grid = Section("Results", (Grid(run), ErrorMaps(run)), "results", interactive=not run.results)
    all_sections = [*sections, grid, *metrics.sections(run)]
    if tracks := timeline.tracks(view):
        all_sections.append(_windows(tracks, is_plain_run=command == "run"))
    if operators:
        all_sections.append(Section("By operator", (operators,), "operators"))
    if failure_groups:
        all_sections.append(Section("What did not pass", (failures.block(failure_groups, view),), "failures"))
    notes = shown_notes(run)
    measured: list[ScreenBlock] = [Text(sentence, "note") for sentence in metrics.sentences(run)]
    *opening, ending = summary
    return Document(
        command=command,
        summary=[*opening, measured, [Text(note, "note") for note in notes], ending],
        decision=replace(decision, lines=(*decision.lines, *notes)),
        scope=_scope(run),
        warnings=tuple(case_notes.golden_warnings(run)),
        sections=tuple(all_sections),
        view=view,
    )


def next_step(command: str) -> Text:
    return Text(f"Next: {command}", "line")


def results_folder(folder: object) -> Text:
    return Text(f"Results: {folder}", "line")


def _scope(run: Run) -> str:
    results = counted(len(run.results), "result")
    return f"{results} of {counted(len(run.plan.subjects), 'case')} on {counted(len(run.plan.cells), 'cell')}"


def _windows(tracks: list[timeline.Track], is_plain_run: bool) -> Section:
    aside = "Only the releases in this run are shown."
    if is_plain_run:
        aside += " The bisect command finds the exact edges."
    # A diagnosis has said where the edges are. There the section only serves to select a release.
    return Section("Windows", (Timeline(tuple(tracks)),), "timeline", aside, interactive=not is_plain_run)
