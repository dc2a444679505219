"""Writes a hunt's folder: a run of its findings, their bundles, and hunt.json."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from onnx_matrix import generator, storage
from onnx_matrix.cases import Case, CaseSource, loader
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.folder import new_folder, writing_to
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.results import Result, Run
from onnx_matrix.collector.runs import record_in
from onnx_matrix.diagnosis.budget import Budget
from onnx_matrix.diagnosis.bundle import repro
from onnx_matrix.diagnosis.explain import Explainer
from onnx_matrix.diagnosis.findings import Explanation
from onnx_matrix.hunts.backlog import Lead
from onnx_matrix.hunts.confirmation import Confirmed, NoFinding, operators_of
from onnx_matrix.hunts.faults import Fault
from onnx_matrix.hunts.records import FINDING, FINDINGS, HUNT, INCONCLUSIVE, Finding, Hunt

_MAX_NAMED = 3


class HuntFolder:
    """`flags` are those that a command needs in order to run a case as the hunt did."""

    def __init__(self, root: Path, checker: Checker, cell: Cell, flags: tuple[str, ...]) -> None:
        self.path = new_folder(root)
        self._checker = checker
        self._cell = cell
        self._flags = flags
        self._replays: list[tuple[CaseSpec, Result]] = []
        self.record_run()

    def save(self, hunt: Hunt) -> None:
        with writing_to(self.path):
            storage.save(self.path / HUNT, hunt)

    def record_run(self) -> Run:
        """Store the findings' own results, as `run` would, and return that run."""
        plan = Plan(tuple(spec for spec, _ in self._replays), (self._cell,))
        return record_in(self.path, plan, [result for _, result in self._replays], self._checker)

    def add_inconclusive(self, lead: Lead) -> str:
        """Keep a model that could not be settled, without outputs, and return its folder."""
        folder = self.path / INCONCLUSIVE / f"model-{lead.number}"
        with writing_to(self.path):
            generator.write_case(lead.sample, folder, with_expected=False)
        return str(folder)

    def add_finding(self, confirmed: Confirmed, number: int) -> Finding:
        """Write the bundle of a fault that model `number` showed. Raises `NoFinding` unless it replays."""
        fault = confirmed.fault
        folder = self.path / FINDINGS / f"{len(self._replays) + 1:02}-{_name_of(fault)}"
        draft = self.path / ".draft"
        try:
            with writing_to(self.path):
                explanation = self._write_bundle(confirmed, draft)
                case = loader.load(CaseSource(folder.name, str(draft)), self._checker.blobs)
                spec = CaseSpec(_moved(case, folder), words=(str(folder), *self._flags))
                result = self._replay(case, explanation, fault)
                finding = self._finding(confirmed, explanation, spec, result, number)
                storage.save(draft / FINDING, finding)
                folder.parent.mkdir(exist_ok=True)
                storage.move(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self._replays.append((spec, result))
        return finding

    def _write_bundle(self, confirmed: Confirmed, folder: Path) -> Explanation:
        result = confirmed.result
        explanation = Explanation(result.case, str(self._cell), result.status, result.verdict.detail)
        explanation = replace(explanation, optimisation=confirmed.optimisation)
        explainer = Explainer(confirmed.prober, result, explanation, Budget(), folder)
        return explainer.bundle(confirmed.reduced, confirmed.good)

    def _replay(self, case: Case, explanation: Explanation, fault: Fault) -> Result:
        """Return the result of the case as it was written, if that and its script show the fault."""
        if explanation.doubts:
            raise NoFinding("inconclusive", " ".join(explanation.doubts))
        if repro.can_express(case) and not explanation.reproduces:
            raise NoFinding("inconclusive", " ".join(explanation.notes))
        (result,) = self._checker.check([CaseSpec(case)], [self._cell], fresh=True)
        if result.status != fault.status:
            raise NoFinding("inconclusive", f"Flaky: it gave {fault.status}, and then {result.status}.")
        return result

    def _finding(
        self, confirmed: Confirmed, explanation: Explanation, spec: CaseSpec, result: Result, number: int
    ) -> Finding:
        return Finding(
            case=spec.case.source,
            cell=str(self._cell),
            status=result.status,
            ops=operators_of(confirmed.reduced),
            optimizers=confirmed.fault.optimizers,
            detail=result.verdict.detail,
            optimisation=confirmed.optimisation.summary if confirmed.optimisation else "",
            golden=confirmed.prober.golden.description,
            good=str(confirmed.good),
            reproduces=explanation.reproduces,
            model=number,
            next_command=spec.command("explain", "--on", self._cell),
        )


def _name_of(fault: Fault) -> str:
    names = list(dict.fromkeys(fault.optimizers or fault.ops))
    return re.sub(r"[^\w-]", "_", "-".join([fault.status, *names[:_MAX_NAMED]]))


def _moved(case: Case, folder: Path) -> Case:
    model = replace(case.model, path=str(folder.absolute() / "model.onnx"))
    return replace(case, model=model, source=str(folder))
