"""Lays the flags for inputs, tolerance and golden over what a matrix says of its cases."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from onnx_matrix.api.options import Options
from onnx_matrix.cases import CaseSource, Generation, InputRule, Rollout
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import CaseEntry, Catalogue, choices
from onnx_matrix.tolerance import Tolerance


def apply(cases: tuple[CaseEntry, ...], options: Options, catalogue: Catalogue) -> tuple[CaseEntry, ...]:
    word = options.golden_word()
    golden = choices.golden(word, Path(), catalogue) if word else None
    stated = options.tolerance()
    entries = []
    for entry in cases:
        source = _override_source(entry.source, options)
        tolerances = entry.tolerances if stated == Tolerance() else (*entry.tolerances, stated)
        entries.append(replace(entry, source=source, tolerances=tolerances, golden=golden or entry.golden))
    return tuple(entries)


def displaced_inputs(cases: tuple[CaseEntry, ...], options: Options) -> Iterator[str]:
    """Yield the matrix's files of inputs, where a flag that generates inputs takes their place."""
    if not _generates(options):
        return
    for entry in cases:
        for text in entry.source.inputs:  # FILE, or NAME=FILE
            yield text if os.path.exists(text) else text.partition("=")[2]


def _generates(options: Options) -> bool:
    return bool(options.shape or options.dim or options.range or options.samples) or options.seed is not None


def _override_source(source: CaseSource, options: Options) -> CaseSource:
    inputs = options.input_files() if options.inputs else source.inputs
    generation = None if inputs or options.inputs else source.generation
    if _generates(options):
        if options.inputs:
            raise UsageError(
                "Inputs cannot be both read and generated.", "Drop --inputs, or the flags that generate."
            )
        inputs = ()
        generation = _override_generation(source.generation or Generation(), options)
    libraries = tuple(os.path.abspath(library) for library in (*source.libraries, *options.library))
    if options.rollout or options.feed:
        listed = source.rollout or Rollout()
        rollout = Rollout(options.rollout or listed.steps, dict(options.feed) or listed.feed)
        source = replace(source, rollout=rollout)
    return replace(
        source, inputs=inputs, generation=generation, libraries=libraries, allow_pickle=options.allow_pickle
    )


def _override_generation(base: Generation, options: Options) -> Generation:
    rules = dict(base.inputs)
    for name, shape in options.shape.items():
        rules[name] = replace(rules.get(name, InputRule()), shape=tuple(shape))
    for name, bounds in options.range.items():
        rules[name] = replace(rules.get(name, InputRule()), range=bounds)
    seed = base.seed if options.seed is None else options.seed
    samples = options.samples or base.samples
    is_count_given = base.is_count_given or options.samples is not None
    return Generation(seed, samples, base.dims | dict(options.dim), rules, is_count_given)
