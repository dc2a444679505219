"""Reads the cases of a matrix into specs and a plan."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import require_cells
from onnx_matrix.collector import CaseSpec, Plan
from onnx_matrix.errors import InputError, UsageError, nearest
from onnx_matrix.matrix import Matrix
from onnx_matrix.tolerance import Tolerance

_MANY_CASES = 500


def make_plan(matrix: Matrix, options: Options) -> Plan:
    cells = require_cells(matrix)
    return Plan(load_specs(matrix, options), cells, matrix.optional, matrix.expect, options.repeat)


def load_specs(matrix: Matrix, options: Options) -> tuple[CaseSpec, ...]:
    """Read every model and its data. Any mistake in them shows here, before anything is installed."""
    from onnx_matrix.cases.loader import load

    storage.scratch()  # which tells `cache prune` that the cache is in use
    blobs, flags = storage.cached_blobs(), options.words()
    if len(matrix.cases) > _MANY_CASES:
        options.progress.say(f"Reading {len(matrix.cases):,} cases")
    specs = []
    for entry in matrix.cases:
        source = entry.source
        named: tuple[str, ...] = ("--case", source.name) if entry.listed else (source.path,)
        named = ("--suite", entry.suite, "--case", source.name) if entry.suite else named
        words = (*filter(None, [matrix.path]), *named, *flags)
        specs.append(CaseSpec(load(source, blobs), entry.tolerance, entry.golden, words))
    check_names(specs, elsewhere=_names_for_other_cases(matrix, specs))
    return _with_leftovers(specs, matrix, options)


def load_one_spec(matrix: Matrix, options: Options) -> CaseSpec:
    if len(matrix.cases) > 1:
        first = matrix.cases[0].source.name
        raise UsageError(
            f"This takes one case, and {len(matrix.cases)} were named.", f"Pick one, as in --case {first}."
        )
    return load_specs(matrix, options)[0]


def _names_for_other_cases(matrix: Matrix, specs: Sequence[CaseSpec]) -> set[str]:
    """Names in tolerances that may be outputs of cases that are not read now.

    A name in one entry's own tolerance is refused if none of that entry's cases has such an output.
    """
    outputs = {os.path.abspath(s.case.source): [port.name for port in s.case.model.outputs] for s in specs}
    names = set(matrix.tolerance.outputs) if matrix.narrowed else set()
    for limits in matrix.own_limits:
        paths = [os.path.abspath(path) for path in limits.paths]
        if not all(path in outputs for path in paths):
            names.update(limits.outputs)
            continue
        known = dict.fromkeys(name for path in paths for name in outputs[path])
        for name in limits.outputs:
            if name not in known:
                raise InputError(
                    f"There is no output '{name}' in {limits.paths[0]} to set a tolerance for.",
                    nearest(name, known),
                )
    return names


def _with_leftovers(specs: Sequence[CaseSpec], matrix: Matrix, options: Options) -> tuple[CaseSpec, ...]:
    """The subjects, with notes on what the user brought and nothing uses. The first gets those of no case."""
    from onnx_matrix.cases.files.leftovers import Leftovers

    leftovers = Leftovers([Path(options.results), storage.cache_root()])
    pairs = list(zip(matrix.cases, specs, strict=True))
    for entry, spec in pairs:
        if not entry.suite:
            leftovers.use_case(entry.source, spec.case)
        if entry.golden.path:
            leftovers.use([Path(entry.golden.path)])
    general = [*leftovers.among([Path(path) for path in matrix.passed_over]), *_idle_tolerances(specs)]
    noted = []
    for entry, spec in pairs:
        own = [] if entry.suite else leftovers.around(entry.source, spec.case)
        case = replace(spec.case, notes=(*spec.case.notes, *own, *general))
        noted.append(replace(spec, case=case))
        general = []
    return tuple(noted)


def _idle_tolerances(specs: Sequence[CaseSpec]) -> list[str]:
    """A note on names in tolerances that fit none of the cases that were picked from a matrix."""
    named = {name for spec in specs for name in spec.tolerance.outputs}
    outputs = {port.name for spec in specs for port in spec.case.model.outputs}
    if idle := sorted(named - outputs):
        return [f"The matrix has a tolerance for {', '.join(idle)}, and no case here has such an output."]
    return []


def check_names(
    specs: Sequence[CaseSpec], tolerance: Tolerance | None = None, elsewhere: Collection[str] = ()
) -> None:
    """A tolerance may be shared by cases, so a name in it must fit one of them, not each."""
    outputs = {port.name: None for spec in specs for port in spec.case.model.outputs}
    for spec in specs:
        settings = tolerance or spec.tolerance
        for name in settings.outputs:
            if name not in outputs and name not in elsewhere:
                raise InputError(
                    f"There is no output '{name}' to set a tolerance for.", nearest(name, outputs)
                )
        fed = spec.case.data_sets[0].inputs
        for port in spec.case.model.outputs:
            if (mask := settings.rule(port.name).mask) is not None and mask not in fed:
                raise InputError(f"{spec.case.name} has no input '{mask}' to mask with.", nearest(mask, fed))
