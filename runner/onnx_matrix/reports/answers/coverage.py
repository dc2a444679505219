"""The sentences that name outputs whose values a run did not compare."""

from onnx_matrix.collector.results import Run
from onnx_matrix.judging import Unchecked
from onnx_matrix.judging.coverage import unchecked_note
from onnx_matrix.reasons import Reason
from onnx_matrix.reports.text import counted, distinct, fold_names

_MAX_SENTENCES = 20
_MAX_CASES = 6


def not_compared(run: Run) -> list[str]:
    """Return one sentence for each set of outputs that was left out, with the cases that have it."""
    cases: dict[tuple[Unchecked, ...], list[str]] = {}
    for result in run.results:
        # A result that compared nothing is listed among those that did not pass.
        if result.verdict.unchecked and result.verdict.reason != Reason.NOTHING_COMPARED:
            cases.setdefault(result.verdict.unchecked, []).append(result.case)
    groups = [(unchecked, distinct(names)) for unchecked, names in cases.items()]
    sentences = []
    for unchecked, names in groups[:_MAX_SENTENCES]:
        sentences.append(f"{fold_names(names, _MAX_CASES)}: {unchecked_note(unchecked)}")
    if rest := sum(len(names) for _, names in groups[_MAX_SENTENCES:]):
        sentences.append(f"Outputs of {counted(rest, 'more case')} were not compared; --json names them.")
    return sentences
