"""`golden`: record goldens."""

from dataclasses import replace
from pathlib import Path

from onnx_matrix import scope
from onnx_matrix.api import selection
from onnx_matrix.api.checkers import open_checker
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import Paths
from onnx_matrix.api.specs import load_specs, settle_specs
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.errors import InputError
from onnx_matrix.evidence import recorded
from onnx_matrix.judging import Golden
from onnx_matrix.matrix import GoldenChoice


@scope.opened()
def record_golden(targets: Paths, into: str | Path, options: Options | None = None) -> dict[Path, Golden]:
    """Record each case's golden in a folder under `into`, for use as `golden`."""
    options = options or Options()
    matrix = selection.select(targets, (), options)
    drafts = [_for_recording(spec, Path(into)) for spec in load_specs(matrix, options)]
    with open_checker(matrix, options) as checker:
        specs = settle_specs(drafts, matrix, checker)
        checker.gather_goldens(specs)
        goldens = [checker.evidence_for(spec).golden for spec in specs]
    for spec, golden in zip(specs, goldens, strict=True):
        if golden.witness is None:
            raise InputError(f"Nothing was recorded. {spec.case.name}: {golden.description}")
    by_folder = {}
    for draft, spec, golden in zip(drafts, specs, goldens, strict=True):
        folder = recorded.write(Path(into), spec.case, golden, draft.case)
        gaps = [f"Not reached by the generated inputs: {part}." for part in spec.case.not_reached]
        by_folder[folder] = replace(golden, warnings=(*golden.warnings, *spec.case.notes, *gaps))
    return by_folder


def _for_recording(spec: CaseSpec, into: Path) -> CaseSpec:
    """Return the spec with the golden to record: one that the user named wins over expected outputs."""
    choice = spec.golden
    # A matrix that points at the record being renewed cannot take its golden from there.
    if choice.kind == "recorded" and Path(choice.path).resolve().is_relative_to(into.resolve()):
        return replace(spec, golden=GoldenChoice())
    return replace(spec, golden=replace(choice, insist=choice.kind != "auto"))
