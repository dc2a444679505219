"""Notes on cases: what their verdicts rest on, and what was done or left out on the user's behalf."""

from collections.abc import Callable, Iterable

from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Run
from onnx_matrix.judging import Golden
from onnx_matrix.judging.coverage import seeded_note
from onnx_matrix.judging.repeats import varying_note
from onnx_matrix.reports.document import ScreenBlock, Text
from onnx_matrix.reports.messages import plain_message
from onnx_matrix.reports.text import counted, distinct, fold_names, shorten

_MAX_NOTES = 6
_WARNING = "Warning: "


def of_run(run: Run) -> list[ScreenBlock]:
    """Give every kind of note. Where not all fit, warnings come first."""
    cases_by_note = _cases_by_note(run, _all_notes)
    for result in run.results:
        verdict = result.verdict
        if verdict.seeded:
            cases_by_note.setdefault(seeded_note(verdict.seeded), []).append(result.case)
        if verdict.varying_runs:
            cases_by_note.setdefault(varying_note(verdict.varying_runs), []).append(result.case)
    notes = list(cases_by_note)
    if len(notes) > _MAX_NOTES:
        notes = _warnings_first(notes)
    blocks: list[ScreenBlock] = []
    for note in notes[:_MAX_NOTES]:
        blocks.append(
            Text(note, "note") if len(run.plan.subjects) == 1 else _named(note, cases_by_note[note])
        )
    if len(notes) > _MAX_NOTES:
        blocks.append(Text(f"And {counted(len(notes) - _MAX_NOTES, 'more note')}, in --json.", "line"))
    return blocks


def of_qualification(run: Run) -> list[ScreenBlock]:
    """Give the first few warnings, and what was adjusted when the cases were read."""
    cases_by_note = _cases_by_note(run, lambda spec, golden: [*_warnings(golden), *spec.case.notes])
    return [_named(note, cases_by_note[note]) for note in _warnings_first(cases_by_note)[:_MAX_NOTES]]


def golden_warnings(run: Run) -> list[str]:
    """Give the doubts about the goldens, which a reader of passes would otherwise never meet."""
    cases_by_warning = _cases_by_note(run, lambda spec, golden: golden.warnings)
    return [f"{fold_names(cases)}: {warning}" for warning, cases in cases_by_warning.items()]


def _cases_by_note(run: Run, notes_of: Callable[[CaseSpec, Golden], Iterable[str]]) -> dict[str, list[str]]:
    cases: dict[str, list[str]] = {}
    for spec in run.plan.subjects:
        for note in notes_of(spec, run.evidence[spec.case.name].golden):
            cases.setdefault(note, []).append(spec.case.name)
    return cases


def _all_notes(spec: CaseSpec, golden: Golden) -> list[str]:
    notes = []
    if golden.witness and golden.origin != "expected":
        notes.append(f"Golden: {shorten(plain_message(golden.description), 400)}")
    if spec.case.generated and (inputs := spec.case.data_sets[0].inputs):
        described = [f"{name} {value.describe()}" for name, value in inputs.items()]
        notes.append(f"Generated inputs: {fold_names(described, 4)}.")
    return [*notes, *spec.case.notes, *_warnings(golden)]


def _warnings(golden: Golden) -> list[str]:
    return [_WARNING + warning for warning in golden.warnings]


def _warnings_first(notes: Iterable[str]) -> list[str]:
    return sorted(notes, key=lambda note: not note.startswith(_WARNING))


def _named(note: str, cases: list[str]) -> Text:
    return Text(f"{fold_names(distinct(cases), 2)}: {note}", "note")
