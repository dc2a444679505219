"""The automatic golden of random outputs. They come from ONNX Runtime, whose generator most cells share."""

from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.judging.verdict import Unwitnessed
from onnx_matrix.tolerance import Tolerance


def with_draws_of(ort: Witness, golden: Golden, case: Case) -> Golden:
    """Return the golden with ONNX Runtime's random outputs, unless another side shows those to be wrong."""
    names = [port.name for port in case.model.outputs if port.random]
    others = [side for side in golden.sides if side is not ort]
    if not names or not ort.generator or not others:
        return golden
    settings = settings_for(replace(case, tolerance=None), Tolerance(), storage.cached_blobs())
    for side in others:
        differences = compare(ort.outputs, side.outputs, replace(settings, looks=False)).differences
        if any(difference.output in names for difference in differences):
            return golden
    if len(names) == len(case.model.outputs):
        description = f"{ort.label} alone: {others[0].label} draws other random numbers."
        return Golden("single", description, ort, itself=ort.cell)
    unwitnessed = golden.unwitnessed or Unwitnessed("ort")
    return replace(
        golden,
        description=f"{golden.description} Random outputs come from {ort.label} alone.",
        witness=_with_outputs_of(ort, golden.witness, names),
        rival=_with_outputs_of(ort, golden.rival, names),
        drawn_by=ort.cell,
        unwitnessed=replace(unwitnessed, random_outputs=tuple(names)),
    )


def _with_outputs_of(source: Witness, side: Witness | None, names: list[str]) -> Witness | None:
    """Return `side` with these outputs, and the generator, taken from `source`."""
    if side is None:
        return None
    data_sets = []
    for own, taken in zip(side.outputs, source.outputs, strict=True):
        data_sets.append(own | {name: taken[name] for name in names})
    return replace(
        side,
        outputs=tuple(data_sets),
        generator=source.generator,
        second_run=source.second_run,
        second_generator=source.second_generator,
    )
