"""Runs a failing cell again, to see whether its fault is steady enough to search for."""

from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.findings import Explanation
from onnx_matrix.diagnosis.prober import Prober


def confirm(prober: Prober, first: Result, count: int) -> tuple[Explanation, bool]:
    """Run the cell `count` more times. Return the explanation so far, and whether to search further."""
    explanation = Explanation(first.case, str(first.cell), first.status, first.verdict.detail)
    if first.status in ("unavailable", "unsupported"):
        return explanation, False
    if first.is_golden:
        detail = f"{first.cell} is itself the golden, so nothing was compared. Name another with --golden."
        return replace(explanation, status="inconclusive", detail=detail), False
    if first.status == "timeout":
        count = 1  # each further hang costs the whole timeout
    repeats = prober.run_again([first.cell] * count)
    for repeat in repeats:
        if repeat.status == "unavailable":
            note = f"It could not be run again, so nothing was searched. {repeat.verdict.detail}"
            return replace(explanation, notes=(note,)), False
    runs = [first, *repeats]
    bad = [result for result in runs if prober.answer(result) == "bad"]
    if 0 < len(bad) < len(runs):
        sentence = f"Flaky: it failed in {len(bad)} of {len(runs)} runs, so a search would mislead."
        explanation = replace(explanation, status=bad[0].status, detail=bad[0].verdict.detail)
        return replace(explanation, repeats=sentence, flaky=True), False
    sentence = f"{_how_alike(runs)} in {len(runs)} runs, each a new process."
    return replace(explanation, repeats=sentence), bool(bad)


def _how_alike(runs: Sequence[Result]) -> str:
    first = runs[0].outcome
    if any(result.outcome.state != first.state for result in runs):
        statuses = dict.fromkeys(result.status for result in runs)
        return f"It fails in changing ways ({', '.join(statuses)})"
    if any(result.outcome.runs != first.runs for result in runs):
        return "The same status, with other values,"
    return "The same"
