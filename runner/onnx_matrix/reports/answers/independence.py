"""The sentences that name the passes which rest on their own runtime alone."""

from onnx_matrix.collector.results import Run
from onnx_matrix.judging.independence import note
from onnx_matrix.reports.text import counted, distinct, fold_names

_MAX_SENTENCES = 10
_MAX_CASES = 6


def passed_on_runtime_alone(run: Run) -> list[str]:
    """Return one sentence for each part that no other runtime checked, with the cases that have it."""
    cases_by_note: dict[str, list[str]] = {}
    for result in run.results:
        if result.verdict.unwitnessed:
            cases_by_note.setdefault(note(result.verdict.unwitnessed), []).append(result.case)
    groups = [(words, distinct(cases)) for words, cases in cases_by_note.items()]
    sentences = [f"{fold_names(cases, _MAX_CASES)}: {words}" for words, cases in groups[:_MAX_SENTENCES]]
    if rest := sum(len(cases) for _, cases in groups[_MAX_SENTENCES:]):
        sentences.append(f"So it is with {counted(rest, 'more case')}; --json names them.")
    return sentences
