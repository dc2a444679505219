"""How far rounding alone moves a model's outputs."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.evidence.bench import REFERENCE, UNOPTIMISED, Bench
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.judging.comparison import Terms, compare
from onnx_matrix.judging.records import Noise
from onnx_matrix.judging.verdicts import terms_for
from onnx_matrix.tolerance import Rule, Tolerance

# A quantised model's noise comes from a rounding that flips or does not; fewer draws can miss it.
DRAWS = 4


def measure(cases: Sequence[tuple[Case, Tolerance]], bench: Bench) -> list[Noise | None]:
    """None for a case that no unoptimised runtime can run. Measurements are cached."""
    found: list[Noise | None] = [None] * len(cases)
    for text in (UNOPTIMISED, REFERENCE):
        if None not in found or (cell := bench.cell(text)) is None:
            continue
        paths = {
            n: _path(case, tolerance, cell) for n, (case, tolerance) in enumerate(cases) if found[n] is None
        }
        for number, path in paths.items():
            found[number] = storage.recall(path, Noise)
        missing = [number for number in paths if found[number] is None]
        for number, plain in zip(missing, bench.run([(cell, cases[n][0]) for n in missing]), strict=True):
            if plain.state == "ok":
                found[number] = _draw(*cases[number], cell, plain, bench)
                if found[number] is not None:
                    storage.save(paths[number], found[number])
    return found


def _masks(tolerance: Tolerance) -> Tolerance:
    outputs = {name: Rule(mask=rule.mask) for name, rule in tolerance.outputs.items() if rule.mask}
    return Tolerance(Rule(mask=tolerance.default.mask), outputs)


def _path(case: Case, tolerance: Tolerance, cell: Cell) -> Path:
    inputs = [data_set.inputs for data_set in case.data_sets]
    key = storage.digest(str(cell), DRAWS, case.model.digest, inputs, case.libraries, _masks(tolerance))
    return storage.cache_root() / "noise" / f"{key}.json"


def _draw(case: Case, tolerance: Tolerance, cell: Cell, plain: Outcome, bench: Bench) -> Noise | None:
    from onnx_matrix.cases import models
    from onnx_matrix.evidence.perturbing import perturbed

    proto = models.parse(Path(case.model.path))
    draws = [perturbed(case, proto, seed) for seed in range(DRAWS)]
    outcomes = bench.runner.run_many([Request(cell, draw, fresh=True, keep=False) for draw in draws])
    for draw in draws:
        if draw.model.path != case.model.path:
            shutil.rmtree(Path(draw.model.path).parent, ignore_errors=True)
    if any(outcome.state in ("unavailable", "timeout") for outcome in outcomes):
        return None
    terms = terms_for(replace(case, tolerance=None), _masks(tolerance), storage.cached_blobs())
    return _largest(
        [outcome for outcome in outcomes if outcome.state == "ok"], plain, replace(terms, looks=False)
    )


def _largest(outcomes: list[Outcome], plain: Outcome, terms: Terms) -> Noise:
    """A draw that changed a shape or made a NaN measures nothing, and so excuses nothing."""
    noise = tuple(dict.fromkeys(outputs, 0.0) for outputs in plain.outputs)
    for outcome in outcomes:
        found = compare(outcome.outputs, plain.outputs, terms)
        broken = {(d.data_set, d.output) for d in found.differences if d.kind != "values"}
        sizes = [
            (number, name, error)
            for number, errors in enumerate(found.errors)
            for name, error in errors.items()
        ]
        sizes += [(d.data_set, d.output, d.error) for d in found.differences if d.error is not None]
        for number, name, error in sizes:
            if (number, name) not in broken:
                noise[number][name] = max(noise[number][name], error)
    return noise
