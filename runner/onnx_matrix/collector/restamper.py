"""Finds the cells that refuse a model only for its `ir_version`, by running a copy with a lower one."""

import re
from dataclasses import replace
from pathlib import Path

from onnx_matrix import runtimes
from onnx_matrix.cases import Case, Model, models
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Outcome, Request, Runner, integrity
from onnx_matrix.graph.ir_versions import lowest_stamp
from onnx_matrix.record import Record


class Copy(Record):
    """A model with a lower stamp, and no other change."""

    model: Model
    ir_version: int
    original_ir_version: int

    def of(self, case: Case) -> Case:
        """Return the case with this copy as its model."""
        return replace(case, model=self.model)


class Restamper:
    """Makes each model's copy at most once, and remembers the cells that take it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._copies: dict[str, Copy | None] = {}
        self._taken: dict[tuple[Cell, str], Copy] = {}

    def may_help(self, request: Request, outcome: Outcome) -> bool:
        """Whether the cell refused the model's stamp, and says that it takes the one that the model needs."""
        if outcome.state != "unsupported" or request.case.model.is_ort_file:
            return False
        pattern = runtimes.RUNTIMES[request.cell.runtime].stamp_refusal
        refusal = re.search(pattern, outcome.detail) if pattern else None
        if refusal is None:
            return False
        model = request.case.model
        if model.digest not in self._copies:
            self._copies[model.digest] = _restamp(model)
        copy = self._copies[model.digest]
        return copy is not None and copy.ir_version <= int(refusal["newest"])

    def advise(self, refusals: list[tuple[Request, Outcome]]) -> list[Outcome]:
        """Try the copy wherever it `may_help`. Return the refusals, with advice where the copy is taken."""
        copies = []
        trials = []
        for request, _ in refusals:
            copy = self._copies[request.case.model.digest]
            assert copy
            copies.append(copy)
            trials.append(replace(request, case=copy.of(request.case)))
        outcomes = []
        for (request, refusal), copy, trial in zip(
            refusals, copies, self._runner.run_many(trials), strict=True
        ):
            if trial.state in ("unsupported", "unavailable"):
                outcomes.append(refusal)
            else:
                self._taken[request.cell, request.case.model.digest] = copy
                outcomes.append(replace(refusal, detail=f"{_advice(copy, trial)} {refusal.detail}"))
        return outcomes

    def copy_taken_by(self, cell: Cell, case: Case) -> Copy | None:
        """Return the copy, if the cell has been seen to refuse only this case's stamp."""
        return self._taken.get((cell, case.model.digest))


def _restamp(model: Model) -> Copy | None:
    """Write a copy with the lowest stamp that serves. Returns None if the model needs its own."""
    proto = models.parse(Path(model.path))
    original = proto.ir_version
    proto.ir_version = lowest_stamp(proto)
    if proto.ir_version == original:
        return None
    written = models.write_runnable(proto, model)
    integrity.require_unchanged(model)
    return Copy(replace(model, path=written.path, digest=written.digest), proto.ir_version, original)


def _advice(copy: Copy, trial: Outcome) -> str:
    advice = (
        f"Only the stamp is refused: set the model's ir_version to {copy.ir_version}. It uses nothing newer."
    )
    if trial.state == "ok":
        return advice
    return f"{advice} Such a copy fails here in another way ({trial.state})."
