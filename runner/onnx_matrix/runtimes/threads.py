"""How many threads run a cell's operators, and what a pass says of that."""

from collections.abc import Mapping

from onnx_matrix.cell import Cell
from onnx_matrix.runtimes import RUNTIMES

OWN_CHOICE = 0
ONE_THREAD = "Ran on one thread."


def asked_of(cell: Cell) -> int:
    """Return the threads that the cell's operators may run on, or `OWN_CHOICE` if the runtime decides."""
    if not RUNTIMES[cell.runtime].has_threads:
        return 1
    if cell.option("execution_mode") == "parallel":
        return OWN_CHOICE
    return int(cell.option("threads") or 1)


def may_race(cell: Cell) -> bool:
    """Whether the cell's outcomes can depend on how its threads happen to be scheduled."""
    return asked_of(cell) != 1


def remark_on_pass(cell: Cell, ran: Mapping[str, str]) -> str:
    """Return the sentence that a pass cannot speak for several threads, or nothing if it can."""
    runtime = RUNTIMES[cell.runtime]
    if cell.cuda or cell.webgpu:
        return ""
    if not runtime.has_threads:
        return f"{runtime.title} ignores threads=." if cell.option("threads") else ""
    used = ran.get("threads") or str(asked_of(cell))
    return ONE_THREAD if used == "1" else ""
