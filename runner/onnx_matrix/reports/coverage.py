"""The sentences that name outputs whose values a run did not compare."""

from dataclasses import replace

from onnx_matrix.collector import Run
from onnx_matrix.judging import Unchecked
from onnx_matrix.judging.judge import unchecked_note
from onnx_matrix.reports.document import Decision
from onnx_matrix.reports.outline import Outline
from onnx_matrix.reports.run_notes import shown_notes
from onnx_matrix.reports.text import counted, fold_names

_MAX_SENTENCES = 20
_MAX_CASES = 6


def decision_with_gaps(outline: Outline) -> Decision:
    """Return a report's decision, followed by what it does not cover. A diagnosis names its own gaps."""
    decision = outline.decision()
    gaps = [] if outline.diagnosis else not_compared(outline.run)
    return replace(decision, lines=(*decision.lines, *gaps, *shown_notes(outline.run)))


def not_compared(run: Run) -> list[str]:
    """Return one sentence for each set of outputs that was left out, with the cases that have it."""
    cases: dict[tuple[Unchecked, ...], dict[str, None]] = {}
    for result in run.results:
        # A result that compared nothing is listed among those that did not pass.
        if result.verdict.unchecked and result.verdict.reason != "nothing-compared":
            cases.setdefault(result.verdict.unchecked, {})[result.case] = None
    groups = list(cases.items())
    sentences = []
    for unchecked, names in groups[:_MAX_SENTENCES]:
        sentences.append(f"{fold_names(list(names), _MAX_CASES)}: {unchecked_note(unchecked)}")
    if rest := sum(len(names) for _, names in groups[_MAX_SENTENCES:]):
        sentences.append(f"Outputs of {counted(rest, 'more case')} were not compared; --json names them.")
    return sentences
