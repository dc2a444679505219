"""A second look at a lone golden whose products may round, since a fault may lie in the kernel that does."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, models
from onnx_matrix.evidence import inner_tensors, witnesses
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import integrity
from onnx_matrix.graph import products
from onnx_matrix.graph.proto import all_nodes
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.values import PLAIN_FLOATS, Value

# As a relative L2 distance. Legal rounding moves one product by about 0.005, and 4-bit MiniLM by 0.02.
_FAR = 0.05
_CHUNK = 1 << 18


def exact_if_far(case: Case, golden: Golden, evidence_runner: EvidenceRunner) -> Golden:
    """Return the golden as it is, or that of exact products if the two are far apart.

    A cell that shares a fault with the rounding kernel then differs, and has its products checked.
    """
    assert golden.witness
    proto = models.parse(Path(case.model.path))
    integrity.require_unchanged(case.model)
    rounding = list(filter(products.may_round, all_nodes(proto)))
    if not rounding:
        return golden
    for node in rounding:
        products.forbid_rounding(node)
    cell = golden.witness.cell
    with inner_tensors.written(proto, case.model) as model:
        (outcome,) = evidence_runner.run([(cell, replace(case, model=model))])
    exact = witnesses.witness_of(cell, outcome)
    if exact is None or not _are_far_apart(golden.witness, exact):
        return golden
    description = f"{golden.description} Its products are exact, as its int8 ones are far from those."
    return Golden(golden.origin, description, replace(exact, label=f"{exact.label} with exact products"))


def _are_far_apart(rounded: Witness, exact: Witness) -> bool:
    for got, want in zip(rounded.outputs, exact.outputs, strict=True):
        if any(_is_far(got[name], want[name]) for name in want):
            return True
    return False


def _is_far(got: Value, want: Value) -> bool:
    """Whether a float tensor is far from `want`, or is not finite where that is."""
    if want.kind != "tensor" or want.dtype not in PLAIN_FLOATS or got.shape != want.shape:
        return False
    blobs = storage.cached_blobs()
    error = size = 0.0
    pairs = zip(arrays.chunks(got, blobs, _CHUNK), arrays.chunks(want, blobs, _CHUNK), strict=True)
    for got_chunk, want_chunk in pairs:
        # What both give alike, such as a mask, must not hide the rest.
        counted = np.isfinite(want_chunk) & (got_chunk != want_chunk)
        wanted = want_chunk[counted].astype(np.float64)
        error += float(np.square(got_chunk[counted] - wanted).sum())
        size += float(np.square(wanted).sum())
    return not error <= _FAR**2 * size
