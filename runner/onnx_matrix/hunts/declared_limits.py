"""The limits and approximations that a runtime declares, which are no findings."""

import re

import numpy as np
from onnx import numpy_helper

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.failure import without_particulars
from onnx_matrix.generator.sample import Array, Sample
from onnx_matrix.worker.adapters.refusals import says_it_lacks

# A runtime words a limit in this way, and an assertion that its own mistake has broken too.
_DEMAND = re.compile(
    r"\b(must|should(?! be unreachable)|only|requires?|required"
    r"|needs? to|ha(s|ve) to|expects|expected to|at (least|most)"
    r"|not (allowed|permitted)|(cannot|can not|can't) (be|have|handle))\b",
    re.IGNORECASE,
)
BEYOND_32_BITS = "The runtime computes in 32 bits by design, and this needs more."
_INT32 = np.iinfo(np.int32)


def reads_like_a_refusal(message: str) -> bool:
    """Whether an error's message may state a limit, though not so plainly that the model is `unsupported`."""
    return says_it_lacks(message) or bool(_DEMAND.search(without_particulars(message)))


def exact_cells(cell: Cell) -> dict[Cell, str]:
    """Return the cell without each approximation in turn, and the ruling on a model that this cures."""
    cells = {}
    for key, value in runtimes.RUNTIMES[cell.runtime].exact_options:
        if cell.option(key) != value:
            ruling = f"The runtime approximates this by design. It is right with {key}={value}."
            cells[cell.with_options(**{key: value})] = ruling
    return cells


def has_only_32_bits(cell: Cell) -> bool:
    declared = runtimes.RUNTIMES[cell.runtime].has_only_32_bits
    return declared is not None and declared(cell)


def needs_more_than_32_bits(sample: Sample) -> bool:
    """Whether an input, an output or a weight is in float64, or is an integer that int32 cannot hold."""
    arrays = [*sample.inputs.values(), *sample.expected.values()]
    if "Slice" not in sample.operators:  # its huge constants only mean "to the end"
        graph = sample.model.graph
        constants = [each.t for node in graph.node for each in node.attribute if each.HasField("t")]
        arrays += map(numpy_helper.to_array, [*graph.initializer, *constants])
    return any(map(_is_wide, arrays))


def _is_wide(array: Array) -> bool:
    if array.dtype.kind in "iu" and array.size:
        return int(array.min()) < _INT32.min or int(array.max()) > _INT32.max
    return array.dtype == np.float64
