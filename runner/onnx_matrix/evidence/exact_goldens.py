"""A second look at a golden whose products may round, since a fault may lie in the kernel that does."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Case, models
from onnx_matrix.evidence import inner_tensors
from onnx_matrix.evidence.panel import witness_of
from onnx_matrix.evidence.regions import RegionChecker
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome, integrity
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
    exact = with_exact_products(case, golden.witness, evidence_runner)
    if exact is None or not _are_far_apart(golden.witness, exact):
        return golden
    description = f"{golden.description} Its products are exact, as its int8 ones are far from those."
    return Golden(golden.origin, description, exact)


def with_exact_products(case: Case, witness: Witness, evidence_runner: EvidenceRunner) -> Witness | None:
    """Return what the witness gives once no product may round. None if none may, or if it then fails."""
    proto = models.parse(Path(case.model.path))
    integrity.require_unchanged(case.model)
    rounding = list(filter(products.may_round, all_nodes(proto)))
    if not rounding:
        return None
    for node in rounding:
        products.forbid_rounding(node)
    with inner_tensors.written(proto, case.model) as model:
        (outcome,) = evidence_runner.run([(witness.cell, replace(case, model=model))])
    exact = witness_of(witness.cell, outcome)
    return replace(exact, label=f"{exact.label} with exact products") if exact else None


def rounded_unless_wrong(
    case: Case, exact: Golden, rounded: Witness, evidence_runner: EvidenceRunner
) -> Golden:
    """Return the witness whose products round as the golden, unless `exact` finds a region of it wrong.

    Most cells round as it does, and would differ from `exact` by more than a limit that a user states.
    """
    assert exact.witness and rounded.cell
    outcome = Outcome("ok", rounded.outputs, ran=rounded.ran, generator=rounded.generator)
    check = RegionChecker(case, exact, evidence_runner).check(rounded.cell, outcome)
    if check and any(region.is_certain for region in check.regions):
        return exact
    if check and check.unchanged and not any(region.difference for region in check.regions):
        description = f"{rounded.label}, and {exact.witness.label} agrees region by region."
        return Golden("checked", description, rounded, itself=rounded.cell)
    description = f"{rounded.label} alone: {exact.witness.label} confirms only its exact products."
    return Golden("single", description, rounded, itself=rounded.cell)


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
