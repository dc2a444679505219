"""Reads the cases of a matrix into specs and a plan."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.api import in_memory
from onnx_matrix.api.options import Options
from onnx_matrix.api.selection import require_cells
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.errors import InputError, UsageError, nearest
from onnx_matrix.matrix import CaseEntry, Matrix
from onnx_matrix.tolerance import Tolerance, matching_outputs

_MANY_CASES = 500


def make_plan(matrix: Matrix, options: Options) -> Plan:
    cells = require_cells(matrix)
    return Plan(load_specs(matrix, options), cells, matrix.optional, matrix.expect, options.repeat)


def load_specs(matrix: Matrix, options: Options) -> tuple[CaseSpec, ...]:
    """Read every model and its data. Any mistake in them shows here, before anything is installed."""
    from onnx_matrix.cases.loader import load

    storage.mark_cache_in_use()
    blobs = storage.cached_blobs()
    flags = options.words()
    given = options.inputs_in_memory()
    if len(matrix.cases) > _MANY_CASES:
        options.progress.say(f"Reading {len(matrix.cases):,} cases")
    specs = []
    for entry in matrix.cases:
        words = (*_arguments_for(entry, matrix), *flags)
        case = load(entry.source, blobs, given)
        if given:
            words += ("--inputs", str(in_memory.save_inputs(case, Path(options.results))))
        tolerance = entry.tolerance_for(case.model.output_names)
        specs.append(CaseSpec(case, tolerance, entry.golden, words))
    check_names(specs, elsewhere=_names_for_other_cases(matrix, specs))
    return _note_leftovers(specs, matrix, options)


def settle_specs(specs: Sequence[CaseSpec], matrix: Matrix, checker: Checker) -> tuple[CaseSpec, ...]:
    """Return the specs that were read from the matrix, with the generated inputs that they are to run on."""
    return checker.settle_inputs(specs, [entry.source.generation for entry in matrix.cases])


def settle_plan(plan: Plan, matrix: Matrix, checker: Checker) -> Plan:
    return replace(plan, subjects=settle_specs(plan.subjects, matrix, checker))


def load_one_spec(matrix: Matrix, options: Options) -> CaseSpec:
    if len(matrix.cases) > 1:
        first = matrix.cases[0].source.name
        raise UsageError(
            f"This takes one case, and {len(matrix.cases)} were named.", f"Pick one, as in --case {first}."
        )
    return load_specs(matrix, options)[0]


def _arguments_for(entry: CaseEntry, matrix: Matrix) -> list[str]:
    """Return the arguments that pick this one case on a command line."""
    words = [matrix.path] if matrix.path else []
    if entry.suite:
        return [*words, "--suite", entry.suite, "--case", entry.source.name]
    if entry.listed:
        return [*words, "--case", entry.source.name]
    return [*words, entry.source.path]


def _output_names(specs: Iterable[CaseSpec]) -> list[str]:
    names = [port.name for spec in specs for port in spec.case.model.outputs]
    return list(dict.fromkeys(names))


def _names_for_other_cases(matrix: Matrix, specs: Sequence[CaseSpec]) -> set[str]:
    """Return the names in tolerances that may be outputs of cases that are not read now.

    A name in one entry's own tolerance is refused if none of that entry's cases has such an output.
    """
    by_path = {os.path.abspath(spec.case.source): spec for spec in specs}
    names = set(matrix.tolerance.outputs) if matrix.narrowed else set()
    for limits in matrix.own_limits:
        paths = [os.path.abspath(path) for path in limits.paths]
        if not all(path in by_path for path in paths):
            names.update(limits.outputs)
            continue
        known = _output_names(by_path[path] for path in paths)
        for name in limits.outputs:
            if not matching_outputs(name, known):
                raise InputError(
                    f"There is no output '{name}' in {limits.paths[0]} to set a tolerance for.",
                    nearest(name, known),
                )
    return names


def _note_leftovers(specs: Sequence[CaseSpec], matrix: Matrix, options: Options) -> tuple[CaseSpec, ...]:
    """Add notes on what the user brought and nothing uses. The first case gets those that belong to none."""
    from onnx_matrix.cases.files.leftovers import Leftovers

    leftovers = Leftovers([Path(options.results), storage.cache_root()])
    pairs = list(zip(matrix.cases, specs, strict=True))
    for entry, spec in pairs:
        if not entry.suite:
            leftovers.use_case(entry.source, spec.case)
        if entry.golden.path:
            leftovers.use([Path(entry.golden.path)])
    general = [*leftovers.among([Path(path) for path in matrix.passed_over]), *_unused_tolerances(specs)]
    if options.tolerances:
        general.append("The tolerances were given in Python, so the commands in this report lack them.")
    noted = []
    for number, (entry, spec) in enumerate(pairs):
        notes = list(spec.case.notes)
        if not entry.suite:
            notes += leftovers.around(entry.source, spec.case)
        if number == 0:
            notes += general
        noted.append(replace(spec, case=replace(spec.case, notes=tuple(notes))))
    return tuple(noted)


def _unused_tolerances(specs: Sequence[CaseSpec]) -> list[str]:
    """Return a note on names in tolerances that fit none of the cases that were picked from a matrix."""
    named = {name for spec in specs for name in spec.tolerance.outputs}
    outputs = _output_names(specs)
    idle = [name for name in sorted(named.difference(outputs)) if not matching_outputs(name, outputs)]
    if idle:
        return [f"The matrix has a tolerance for {', '.join(idle)}, and no case here has such an output."]
    return []


def check_names(
    specs: Sequence[CaseSpec], tolerance: Tolerance | None = None, elsewhere: Collection[str] = ()
) -> None:
    """Refuse a tolerance that names no output, or a mask that names no input.

    A tolerance may be shared by cases, so a name or a pattern must fit one of them, not each.
    """
    outputs = _output_names(specs)
    for spec in specs:
        in_force = tolerance.for_outputs(spec.case.model.output_names) if tolerance else spec.tolerance
        for name in in_force.outputs:
            if name not in elsewhere and not matching_outputs(name, outputs):
                raise InputError(
                    f"There is no output '{name}' to set a tolerance for.", nearest(name, outputs)
                )
        fed = spec.case.data_sets[0].inputs
        for port in spec.case.model.outputs:
            mask = in_force.rule(port.name).mask
            if mask is not None and mask not in fed:
                raise InputError(f"{spec.case.name} has no input '{mask}' to mask with.", nearest(mask, fed))
