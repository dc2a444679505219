"""The verdict on a cell whose repeats differ."""

from collections import Counter
from dataclasses import replace

from onnx_matrix.judging.verdict import FAILING, Verdict
from onnx_matrix.reasons import Reason


def combine_runs(verdicts: list[Verdict]) -> Verdict:
    """Return one verdict for runs of a cell that did not all give the same."""
    first = verdicts[0]
    counts = Counter(verdict.status for verdict in verdicts)
    if counts.keys() == {"pass"}:
        detail = f"{first.detail} {varying_note(len(verdicts))}".strip()
        largest = max(verdict.largest for verdict in verdicts)
        return replace(
            first,
            reason=Reason.VARIES,
            detail=detail,
            identical=False,
            largest=largest,
            varying_runs=len(verdicts),
        )
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    if counts.keys() <= FAILING:
        detail = f"Varies from run to run: {tally}. In the first: {first.detail}"
        others = tuple(status for status in counts if status != first.status)
        return replace(first, detail=detail, other_failures=others)
    worst = max(verdicts, key=lambda verdict: (verdict.status in FAILING, verdict.status != "pass"))
    detail = f"Varies from run to run: {tally}. {worst.detail}"
    return Verdict(
        "inconclusive",
        Reason.REPEATS_DISAGREE,
        detail,
        differences=worst.differences,
        unchecked=worst.unchecked,
        seeded=worst.seeded,
        metrics=worst.metrics,
    )


def varying_note(runs: int) -> str:
    return f"Varies within tolerance over {runs} runs."
