"""Trial runs: whether a trusted cell accepts inputs that were generated, and what it makes of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import Case, DataSet
from onnx_matrix.cell import Cell
from onnx_matrix.evidence import goldens
from onnx_matrix.evidence.runner import UNOPTIMISED, CellAndCase, EvidenceRunner
from onnx_matrix.execution import Outcome
from onnx_matrix.matrix import GoldenChoice
from onnx_matrix.record import Record


class Trials(Record):
    """Runs candidates where the golden will be made, which is the same place for every shard.

    Outcomes are cached like any other, refusals included, so a warm run repeats no trial.
    """

    golden: GoldenChoice
    evidence_runner: EvidenceRunner

    @property
    def cell(self) -> Cell | None:
        return self.golden.cell or self.evidence_runner.cell(UNOPTIMISED)

    def job(self, case: Case) -> CellAndCase:
        """Return the very job that the case's golden takes, on another model file if that is the golden."""
        if self.golden.kind == "model":
            return self.cell, goldens.with_model_file(case, Path(self.golden.path))
        return self.cell, case

    def try_each(self, case: Case, candidates: Sequence[DataSet]) -> list[Outcome]:
        """Return the golden's outcome on each data set alone, so that one refusal decides no other."""
        jobs = [self.job(replace(case, data_sets=(candidate,))) for candidate in candidates]
        return self.evidence_runner.run_once(jobs)

    def run(self, cases: Sequence[Case]) -> list[Outcome]:
        """Return the outcome of each case on its own model, such as a copy with further outputs."""
        return self.evidence_runner.run_once([(self.cell, case) for case in cases])


def empty_outputs(outcome: Outcome) -> set[str]:
    """Return the outputs that have no element in any data set."""
    names: set[str] = set()
    filled = set()
    for outputs in outcome.outputs:
        names.update(outputs)
        for name, value in outputs.items():
            if any(tensor.count for tensor in value.tensors()):
                filled.add(name)
    return names - filled
