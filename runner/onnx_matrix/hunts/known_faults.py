"""The faults that the user knows of already, from a matrix's `expect` or from folders of cases."""

from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import discovery
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.diagnosis import optimizers, reduction
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.hunts import confirmation
from onnx_matrix.hunts.faults import Fault
from onnx_matrix.hunts.records import FINDING, FINDINGS, HUNT, Finding
from onnx_matrix.judging import FAILING


def cases_in(path: Path) -> list[Path]:
    """Return the findings of a hunt's folder, or of each hunt in a folder, or else the cases there."""
    hunts = [file.parent for pattern in (HUNT, f"*/{HUNT}") for file in sorted(path.glob(pattern))]
    if not hunts:
        return discovery.expand(str(path), Path())
    return [file.parent for hunt in hunts for file in sorted(hunt.glob(f"{FINDINGS}/*/{FINDING}"))]


def identify(checker: Checker, spec: CaseSpec, cell: Cell) -> Fault | None:
    """Return the fault that a case has on the cell, or None if it does not fail there."""
    prober = Prober(checker, spec, Failure())
    result = prober.result(cell)
    if result.status not in FAILING:
        return None
    earlier = _finding_in(Path(spec.case.source))
    if earlier and _is_cured_as_before(prober, cell, earlier):
        return confirmation.fault_of(prober, cell, earlier.ops, earlier.optimizers)
    optimisation = confirmation.find_optimizers(prober, cell)
    guilty = optimisation.optimizers if optimisation else ()
    ops = earlier.ops if earlier else _operators_needed(prober, cell, guilty)
    return confirmation.fault_of(prober, cell, ops, guilty)


def _finding_in(folder: Path) -> Finding | None:
    return storage.load(folder / FINDING, Finding) if (folder / FINDING).is_file() else None


def _is_cured_as_before(prober: Prober, cell: Cell, earlier: Finding) -> bool:
    """Whether the optimizers of an earlier finding are guilty on this cell too, which saves a search."""
    if not earlier.optimizers or earlier.cell.partition("@")[0] != cell.runtime:
        return False
    return prober.is_clear(optimizers.without(cell, earlier.optimizers), cell)


def _operators_needed(prober: Prober, cell: Cell, guilty: tuple[str, ...]) -> tuple[str, ...]:
    """Return the operators of the reduced case, or all of the case's if it cannot be reduced."""
    case = prober.spec.case
    good = next(confirmation.passing_cells(prober, cell), None)
    if good is None or case.has_steps or case.model.is_ort_file:
        return case.model.ops
    cured = optimizers.without(cell, guilty) if guilty else None
    reduced = reduction.reduce(prober, cell, good, cured)
    return confirmation.operators_of(reduced) if reduced else case.model.ops
