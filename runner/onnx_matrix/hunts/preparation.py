"""What a hunt settles before its clock starts."""

import math
from dataclasses import replace

from onnx_matrix import generator, storage
from onnx_matrix.cases import CaseSource, loader
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.errors import Unavailable
from onnx_matrix.hunts.declared_limits import has_only_32_bits
from onnx_matrix.hunts.screen import Screener

_MIN_HANG_SECONDS = 10
# A generated model is taken to hang after this many times what the smallest of models takes on the cell.
_HANG_FACTOR = 100


def rehearse(checker: Checker, cell: Cell) -> float:
    """Judge one tiny model, which installs the golden's sources. Return the time of a hang.

    Raises `Unavailable` if the cell cannot be had.
    """
    folder = storage.scratch_path()
    sample = generator.probes()[0]
    generator.write_case(sample, folder, with_expected=False)
    case = loader.load(CaseSource(sample.name, str(folder)), checker.blobs)
    (result,) = checker.check([CaseSpec(case)], [cell])
    if result.status == "unavailable":
        raise Unavailable(result.outcome.reason, result.outcome.detail)
    return max(_MIN_HANG_SECONDS, math.ceil(_HANG_FACTOR * result.outcome.seconds))


def support_of(screener: Screener, cell: Cell) -> generator.Support:
    """Return the opsets and types to generate. A cell that only pretends to float64 gets none."""
    support = screener.support(cell)
    if has_only_32_bits(cell):
        return replace(support, types=support.types - {"float64"})
    return support
