"""Confirms one suspect with the ordinary judge, reduces it, and names its optimizers."""

import re
from collections.abc import Iterator
from dataclasses import replace

from onnx_matrix.cases import Case
from onnx_matrix.cell import VARIABLE_PREFIX, Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis import optimizers, reduction
from onnx_matrix.diagnosis.failure import Failure
from onnx_matrix.diagnosis.findings import Optimisation
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.reducer import Reduced
from onnx_matrix.evidence.runner import REFERENCE, UNOPTIMISED
from onnx_matrix.hunts.declared_limits import exact_cells, reads_like_a_refusal
from onnx_matrix.hunts.faults import Fault, symptom_of, without_constants
from onnx_matrix.hunts.records import Ruling
from onnx_matrix.judging import FAILING
from onnx_matrix.record import Record

# These tidy a graph, and so bring together the nodes that any other optimizer looks for.
_TIDYING = re.compile(r"Eliminat|Folding|Sharing")
_FURTHER_RUNS = 3
# With this, glibc zeroes what it allocates, as the memory of a program that has only just started is.
_CLEAN_MEMORY = {f"{VARIABLE_PREFIX}MALLOC_PERTURB_": "255"}
_FURTHER_WITNESSES = ("ort@1.20/opt=disable", "openvino@latest", "tvm@latest")


class NoFinding(Exception):
    """The suspect is no fault of the runtime, or cannot be shown to be one."""

    def __init__(self, ruling: Ruling, detail: str) -> None:
        super().__init__(ruling, detail)
        self.ruling = ruling
        self.detail = detail


class Confirmed(Record):
    """A reduced case that fails by its own cross-checked golden."""

    fault: Fault
    reduced: Reduced
    """With that golden as its expected outputs."""
    prober: Prober
    result: Result
    good: Cell
    optimisation: Optimisation | None


def confirm(checker: Checker, case: Case, cell: Cell) -> Confirmed:
    """Return the fault that a case without expected outputs shows, or raise `NoFinding`."""
    prober = Prober(checker, CaseSpec(case), Failure())
    good = _require_fault(prober, cell)
    # With no optimizer named yet, the nodes that only make way for the guilty one can go too.
    reduced = reduction.reduce(prober, cell, good, cured=None)
    if reduced is None:
        raise NoFinding("inconclusive", f"The failure does not show against {good} itself.")
    if not _is_whole(reduced, case):
        data_sets = tuple(replace(each, expected=None) for each in reduced.case.data_sets)
        case = replace(reduced.case, data_sets=data_sets)
        prober = Prober(checker, CaseSpec(case), Failure())
        good = _require_fault_of_reduced(prober, cell)
    _require_no_approximation(prober, cell)
    optimisation = find_optimizers(prober, cell)
    fault = fault_of(prober, cell, operators_of(reduced), optimisation.optimizers if optimisation else ())
    reduced = replace(reduced, case=_with_golden(case, prober))
    return Confirmed(fault, reduced, prober, prober.seen[cell], good, optimisation)


def with_a_runtime_as_good(confirmed: Confirmed) -> Confirmed:
    """Have a runtime stand in for the reference, if one passes: a bundle's script lacks our corrections."""
    if confirmed.good.runtime != "reference":
        return confirmed
    prober = confirmed.prober
    for candidate in _cells(prober, *_FURTHER_WITNESSES):
        if prober.result(candidate).status == "pass":
            return replace(confirmed, good=candidate)
    return confirmed


def require_steady(confirmed: Confirmed) -> None:
    """Raise `NoFinding` unless the fault has the same status in further processes."""
    first = confirmed.result
    count = 1 if first.status == "timeout" else _FURTHER_RUNS  # each further hang costs the whole timeout
    for _ in range(count):
        (again,) = confirmed.prober.run_again([first.cell])
        if again.status != first.status:
            raise NoFinding("inconclusive", f"Flaky: it gave {first.status}, and then {again.status}.")
    if first.status != "timeout" and first.cell.real_os == "linux":
        clean = confirmed.prober.result(first.cell.with_options(**_CLEAN_MEMORY))
        if clean.status not in (first.status, "unavailable"):
            detail = (
                f"It depends on what memory held before: {first.status}, but {clean.status} on {clean.cell}."
            )
            raise NoFinding("inconclusive", detail)


def operators_of(reduced: Reduced) -> tuple[str, ...]:
    return tuple(node.op for node in (*reduced.nodes, *reduced.inner_nodes))


def find_optimizers(prober: Prober, cell: Cell) -> Optimisation | None:
    """Find the optimizers at fault. One that tidies is named only if no other is needed."""
    return optimizers.find_optimizers(prober, cell, unlikely=_TIDYING)


def fault_of(prober: Prober, cell: Cell, ops: tuple[str, ...], guilty: tuple[str, ...]) -> Fault:
    """Return what tells the cell's failure, whose reduced case has these operators, from others."""
    result = prober.seen[cell]
    is_optimised = any(prober.is_clear(lowest, cell) for lowest in optimizers.lower_levels(cell)[:1])
    ops = without_constants(ops)
    return Fault(result.status, ops, guilty, is_optimised, symptom_of(result, ops))


def passing_cells(prober: Prober, cell: Cell) -> Iterator[Cell]:
    """Yield those of the cell without optimisation and the golden's two sources that pass the case."""
    for candidate in (*optimizers.lower_levels(cell)[:1], *_cells(prober, UNOPTIMISED, REFERENCE)):
        if prober.result(candidate).status == "pass":
            yield candidate


def _is_whole(reduced: Reduced, case: Case) -> bool:
    """Whether the reduction changed nothing, so that the case's golden serves for it."""
    smallest = reduced.case
    if reduced.inner_nodes or len(smallest.data_sets) != len(case.data_sets):
        return False
    return (smallest.model.nodes, smallest.model.ops) == (case.model.nodes, case.model.ops)


def _require_fault(prober: Prober, cell: Cell) -> Cell:
    """Return a cell that passes, if the failure is the runtime's fault. Otherwise raise `NoFinding`."""
    result = prober.result(cell)
    golden = prober.golden
    if result.status == "unsupported":
        raise NoFinding("limit", result.verdict.detail)
    if result.status == "pass" and result.verdict.unwitnessed:
        raise NoFinding("inconclusive", f"It differs from the generator's values. {golden.description}")
    if result.status == "pass":
        raise NoFinding("no-fault", f"It passes alone, by this golden: {golden.description}")
    if result.status not in FAILING:
        raise NoFinding("inconclusive", result.verdict.detail)
    good = next(passing_cells(prober, cell), None)
    if good in optimizers.lower_levels(cell):
        assert good
        return good  # the runtime takes the model, and contradicts itself
    if result.status == "error" and reads_like_a_refusal(result.outcome.detail):
        raise NoFinding("inconclusive", f"This is a limit or a failed assertion: {result.verdict.detail}")
    if good is None or golden.rival:
        raise NoFinding("inconclusive", f"The right outputs are not known. {golden.description}")
    if golden.origin in ("checked", "settled") or result.status in ("crash", "timeout"):
        return good
    return _second_witness(prober, result)


def _require_fault_of_reduced(prober: Prober, cell: Cell) -> Cell:
    """Do as `_require_fault` does. The whole model has a fault, so nothing here can clear the suspect."""
    try:
        return _require_fault(prober, cell)
    except NoFinding as cause:
        detail = f"It fails, but its reduced case shows no sure fault. {cause.detail}"
        raise NoFinding("inconclusive", detail) from None


def _require_no_approximation(prober: Prober, cell: Cell) -> None:
    if prober.seen[cell].status == "mismatch":
        for exact, ruling in exact_cells(cell).items():
            if prober.result(exact).status == "pass":
                raise NoFinding("limit", ruling)


def _second_witness(prober: Prober, result: Result) -> Cell:
    """Return a further cell that agrees with a golden of one source, which alone may well be wrong."""
    witness = prober.golden.witness
    assert witness and witness.cell
    for candidate in _cells(prober, *_FURTHER_WITNESSES):
        if candidate.runtime != witness.cell.runtime and prober.result(candidate).status == "pass":
            return candidate
    detail = f"No second source confirms {witness.label}. The {result.status}: {result.verdict.detail}"
    raise NoFinding("inconclusive", detail)


def _cells(prober: Prober, *texts: str) -> Iterator[Cell]:
    """Yield those of these cells whose releases can be looked up."""
    for text in texts:
        if cell := prober.checker.evidence_runner.cell(text):
            yield cell


def _with_golden(case: Case, prober: Prober) -> Case:
    witness = prober.golden.witness
    assert witness
    data_sets = zip(case.data_sets, witness.outputs, strict=True)
    return replace(case, data_sets=tuple(replace(each, expected=outputs) for each, outputs in data_sets))
