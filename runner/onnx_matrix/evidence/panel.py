"""What all steps of making an automatic golden share: how a witness is run, and how two are compared."""

from collections.abc import Collection
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Case
from onnx_matrix.cell import Cell
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Difference, Witness, second_runs
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.settings import settings_for
from onnx_matrix.judging.verdict import Unwitnessed
from onnx_matrix.record import Record
from onnx_matrix.tolerance import Tolerance

# The states in which a witness may still run a part of the model.
REFUSALS = ("unsupported", "error")


def witness_of(cell: Cell | None, outcome: Outcome) -> Witness | None:
    """Return the outcome as a witness, or None if it is a failure."""
    if outcome.state != "ok":
        return None
    return second_runs.as_witness(cell, outcome)


def run_around(cell: Cell | None, case: Case, operators: Collection[str], runner: EvidenceRunner) -> Outcome:
    """Return the cell's outcome, with these operators left to ONNX Runtime."""
    if not operators or cell is None or cell.runtime == "ort":
        return runner.run_briefly([(cell, case)])[0]
    from onnx_matrix.evidence.patchwork import Patchwork  # it needs numpy and protobuf

    return Patchwork(case, runner).run(cell, operators)


class Panel(Record):
    """A case that both onnx.reference and ONNX Runtime have run."""

    case: Case
    standard_case: Case
    """The case as the reference ran it: with dense weights, and integer operators spelled out."""
    reference: Witness
    ort: Witness
    runner: EvidenceRunner
    lacking: tuple[str, ...] = ()
    """The operators that ONNX Runtime ran for the reference."""

    @property
    def both(self) -> str:
        return f"{self.reference.label} and {self.ort.label}"

    @property
    def unwitnessed(self) -> Unwitnessed | None:
        return Unwitnessed("ort", self.lacking) if self.lacking else None

    def differences(self, got: Witness, want: Witness) -> list[Difference]:
        """Compare by the default rule, so that the golden does not depend on the user's tolerance."""
        settings = settings_for(replace(self.case, tolerance=None), Tolerance(), storage.cached_blobs())
        settings = replace(settings, looks=False, generator=got.generator, golden_generator=want.generator)
        return compare(got.outputs, want.outputs, settings).differences

    def agree(self, got: Witness | None, want: Witness) -> bool:
        return got is not None and not self.differences(got, want)

    def side_of(self, witness: Witness | None) -> Witness | None:
        """Return the side that the witness agrees with, if that is exactly one."""
        agreeing = [side for side in (self.reference, self.ort) if self.agree(witness, side)]
        return agreeing[0] if len(agreeing) == 1 else None
