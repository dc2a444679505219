"""Splits a matrix among the jobs of a CI system."""

import re
from collections.abc import Sequence

from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import Part
from onnx_matrix.errors import UsageError

# Installing an environment costs about as much as running this many cells in it.
_INSTALL_COST = 3


def shard(cells: Sequence[Cell], which: str) -> Part:
    """Return shard `I/N`, counted from 1. It depends on the cells alone, so every machine splits alike."""
    match = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", which)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"'{which}' is not a shard.", "Write it like 2/4, counting from 1.")
    number = int(match[1])
    count = int(match[2])
    environments: dict[tuple[str, ...], list[Cell]] = {}
    for cell in cells:
        place = (cell.os or "linux", cell.arch or "x86_64", str(cell.cuda))
        release = (cell.runtime, cell.version, cell.option("python") or "")
        environments.setdefault((*place, *release), []).append(cell)
    loads = [0] * count
    chosen: set[Cell] = set()
    # By platform first, so that the emulated environments are spread evenly too.
    for key in sorted(environments):
        lightest = loads.index(min(loads))
        loads[lightest] += _INSTALL_COST + len(environments[key])
        if lightest == number - 1:
            chosen.update(environments[key])
    return Part(f"{number}/{count}", tuple(cell for cell in cells if cell in chosen))
