"""The sentences that name the results which passed only region by region."""

from onnx_matrix.collector.results import Run
from onnx_matrix.reports.text import counted, distinct, fold_cells, fold_names

_MAX_SENTENCES = 10


def passed_by_regions(run: Run) -> list[str]:
    """Return one sentence for each case that has such results."""
    passed = [result for result in run.results if result.status == "pass" and result.verdict.regions]
    cases = distinct(result.case for result in passed)
    sentences = []
    for case in cases[:_MAX_SENTENCES]:
        results = [result for result in passed if result.case == case]
        cells = fold_names(fold_cells([result.cell for result in results], run.plan.cells))
        fewest = counted(min(result.verdict.regions for result in results), "region")
        largest = max(result.verdict.largest for result in results)
        sentences.append(
            f"{case} passes region by region on {cells}: {fewest} checked. "
            f"Roundings that fell the other way move its outputs by a relative {largest:.2g}."
        )
    if len(cases) > _MAX_SENTENCES:
        sentences.append(f"So it is with {counted(len(cases) - _MAX_SENTENCES, 'more case')}.")
    return sentences
