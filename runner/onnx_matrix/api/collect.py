"""`collect`: judge stored runs again."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from onnx_matrix import scope
from onnx_matrix.api import report_files, selection
from onnx_matrix.api.options import Options, check_numbers
from onnx_matrix.api.selection import Paths
from onnx_matrix.api.specs import check_names
from onnx_matrix.collector import merge, stored_runs
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Run
from onnx_matrix.errors import UsageError

if TYPE_CHECKING:
    from onnx_matrix.reports.document import Document

_LIMIT_FLAGS = ("--atol", "--rtol", "--cosine", "--top-k")


@scope.opened()
def collect(folders: Paths = (), options: Options | None = None) -> Run:
    """Judge stored runs again, with the options' tolerance. With no folder, the newest run counts."""
    options = options or Options()
    check_numbers(options)
    if options.metrics():
        raise UsageError("`collect` calls no metric: it judges by the stored values.", "Pass it to `run`.")
    paths = [Path(folder) for folder in selection.as_strings(folders or options.results)]
    stored = stored_runs.find_runs(paths)
    specs = [spec for run in stored.runs for spec in run.header.plan.subjects]
    check_names(specs, options.tolerance())
    merged = merge.collect(stored, options.tolerance())
    updated = tuple(_with_new_flags(spec, options) for spec in merged.plan.subjects)
    collected = replace(merged, plan=replace(merged.plan, subjects=updated))
    report_files.write(options, lambda: _document(collected))
    return collected


def _document(collected: Run) -> "Document":
    from onnx_matrix.reports.answers import stored

    return stored.document(collected)


def _with_new_flags(spec: CaseSpec, options: Options) -> CaseSpec:
    """Update the command that repeats a result, which must carry the tolerance that it was last judged by."""
    stale = _LIMIT_FLAGS if options.tolerance().default.is_stated else ()
    kept = []
    remaining = iter(spec.words)
    for word in remaining:
        if word in stale:
            next(remaining, None)  # drop the flag's value too
        else:
            kept.append(word)
    return replace(spec, words=(*kept, *options.words()))
