"""`collect`: judge stored runs again."""

import itertools
from dataclasses import replace
from pathlib import Path

from onnx_matrix.api import selection
from onnx_matrix.api.options import Options, check_numbers
from onnx_matrix.api.selection import Paths
from onnx_matrix.api.specs import check_names
from onnx_matrix.collector import Run, merge, stored_runs

_LIMIT_FLAGS = ("--atol", "--rtol", "--cosine", "--top-k")


def collect(folders: Paths = (), options: Options | None = None) -> Run:
    """Judge stored runs again, with the options' tolerance. With no folder, the newest run counts."""
    options = options or Options()
    check_numbers(options)
    found = stored_runs.find_runs([Path(folder) for folder in selection.listed(folders or options.results)])
    specs = [spec for run in found.runs for spec in run.header.plan.subjects]
    check_names(specs, options.tolerance())
    done = merge.collect(found, options.tolerance())
    renamed = tuple(replace(s, words=_on_new_terms(s.words, options)) for s in done.plan.subjects)
    return replace(done, plan=replace(done.plan, subjects=renamed))


def _on_new_terms(words: tuple[str, ...], options: Options) -> tuple[str, ...]:
    """A command that repeats a result must carry the tolerance that it was last judged by."""
    stale = _LIMIT_FLAGS if options.tolerance().default.is_stated else ()
    kept = (word for before, word in itertools.pairwise(("", *words)) if not {before, word} & set(stale))
    return (*kept, *options.words())
