"""Marks a pass for which no other runtime than the cell's own stood behind the golden."""

from dataclasses import replace

from onnx_matrix import runtimes
from onnx_matrix.judging.verdict import Golden, Unwitnessed, Verdict
from onnx_matrix.reasons import Reason


def marked(verdict: Verdict, golden: Golden, runtime: str) -> Verdict:
    """Return the verdict of a cell of this runtime, with the mark if it is such a pass."""
    part = unwitnessed_part(golden)
    if verdict.status != "pass" or part is None or _origin_of(part.runtime) != _origin_of(runtime):
        return verdict
    if part.random_outputs:
        compared = tuple(name for name in part.random_outputs if name in verdict.seeded)
        if not compared and not part.operators:
            return verdict
        part = replace(part, random_outputs=compared)
    detail = f"{verdict.detail} {note(part)}".strip()
    return replace(verdict, reason=Reason.RUNTIME_ALONE, detail=detail, unwitnessed=part)


def _origin_of(runtime: str) -> str:
    """Return the runtime whose source this one is built from."""
    return runtimes.RUNTIMES[runtime].build_of or runtime


def unwitnessed_part(golden: Golden) -> Unwitnessed | None:
    """Return what of the golden comes from one runtime alone, if anything does."""
    if golden.origin == "single" and golden.witness and golden.witness.cell:
        return Unwitnessed(golden.witness.cell.runtime)
    return golden.unwitnessed


def note(part: Unwitnessed) -> str:
    """Return the sentences that say what such a pass leaves open."""
    title = runtimes.RUNTIMES[part.runtime].title
    places = list(part.operators)
    if part.wrapped:
        places.append(f"the subgraphs that hold them ({', '.join(part.wrapped)})")
    if part.random_outputs:
        places.append(f"the random outputs ({', '.join(part.random_outputs)})")
    if not places:
        return f"Rests on {title} alone: a fault that its releases share would not show."
    named = ", ".join(places)
    return f"Rests on {title} alone for {named}: a fault there that its releases share would not show."
