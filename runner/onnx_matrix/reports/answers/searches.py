"""The words that every search over releases has, whatever its criterion."""

from onnx_matrix.diagnosis.findings import Bisection, Restamping, Window
from onnx_matrix.judging.coverage import unchecked_note
from onnx_matrix.reports.document import Link
from onnx_matrix.reports.text import fold_names

_MAX_VERSIONS = 40
_NO_EDGE = "none in this range"


def adjustments(bisection: Bisection) -> list[str]:
    """Return the sentences on a restamped model, and on outputs whose values played no part."""
    sentences = []
    if bisection.restamped:
        sentences.append(restamping_note(bisection.restamped))
    if bisection.not_compared:
        sentences.append(unchecked_note(bisection.not_compared))
    return sentences


def restamping_note(restamping: Restamping) -> str:
    """Say which releases were given a restamped copy, and why."""
    return (
        f"Restamped for {fold_names(restamping.versions, _MAX_VERSIONS)}: the model's ir_version of "
        f"{restamping.original_ir_version} is refused there, so a copy with {restamping.ir_version} was run. "
        f"The model needs no more; set its ir_version to {restamping.ir_version} to use it there."
    )


def fix(window: Window) -> str:
    return f"fixed in {window.first_fixed}" if window.first_fixed else "no fix found"


def edges(window: Window, bisection: Bisection) -> dict[str, str]:
    versions = [release.version for release in bisection.releases]
    older = versions[: versions.index(window.first_bad)]
    newer = versions[versions.index(window.last_bad) :]
    return {
        "last good": window.last_good or _NO_EDGE,
        "first bad": _edge(window.first_bad, older, window),
        "last bad": _edge(window.last_bad, newer, window),
        "first fixed": window.first_fixed or _NO_EDGE,
    }


def _edge(version: str, side: list[str], window: Window) -> str:
    """Name an edge, and the releases on that side of it among which the true one may be."""
    unknown = [other for other in side if other in window.skipped or other in window.not_run]
    if not unknown:
        return version
    others = unknown[0] if len(unknown) == 1 else f"one of {unknown[0]}..{unknown[-1]}"
    not_run = sum(other in window.not_run for other in unknown)
    if not not_run:
        return f"{version}, or {others}, which could not be judged"
    if not_run == len(unknown):
        return f"{version}, or {others}, which the search did not run"
    return f"{version}, or {others}: {len(unknown) - not_run} could not be judged, {not_run} not run"


def links(window: Window) -> list[Link]:
    urls = {"broke": window.broken_by, "fixed": window.fixed_by}
    return [Link(what, url) for what, url in urls.items() if url]
