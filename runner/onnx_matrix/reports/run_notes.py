"""Remarks on a run as a whole, where it is not quite what was asked for."""

from onnx_matrix.collector import Run

_MAX_NOTES = 20


def run_notes(run: Run) -> list[str]:
    """Name what `collect` left out, and each cell on which an optimizer ran that was to be off."""
    notes = list(run.notes)
    still_on = {}
    for result in (*run.results, *run.golden_cells):
        if names := result.outcome.ran.get("not_disabled"):
            still_on[result.cell] = names
    for cell, names in still_on.items():
        notes.append(
            f"{cell}: this release has another name for what was to be off. Add {names} to disable=."
        )
    return notes


def shown_notes(run: Run) -> list[str]:
    """Return `run_notes`, cut to what a report has room for."""
    notes = run_notes(run)
    if len(notes) <= _MAX_NOTES:
        return notes
    return [*notes[:_MAX_NOTES], f"And {len(notes) - _MAX_NOTES:,} more notes, in --json."]
