"""Cases on cells, judged: the step that `run`, `bisect`, `explain` and `qualify` all repeat."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.results import Result, judged
from onnx_matrix.evidence import goldens, noise
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.judging import Evidence
from onnx_matrix.judging.judge import needs_noise
from onnx_matrix.matrix import Catalogue

# By case and cell: the outcome, then its repeats.
Runs = dict[str, dict[Cell, tuple[Outcome, ...]]]
OnOutcome = Callable[[Request, Outcome], None]


class Checker:
    """Gathers each subject's evidence once. Subjects are told apart by their case's name."""

    def __init__(
        self,
        runner: Runner,
        catalogue: Catalogue,
        progress: Progress,
        timeout: float,
        fresh: bool = False,
        allow_pickle: bool = False,
    ) -> None:
        self.runner = runner
        self.catalogue = catalogue
        self.progress = progress
        self.fresh = fresh
        self.blobs = storage.cached_blobs()
        self.evidence: dict[str, Evidence] = {}
        self._evidence_runner = EvidenceRunner(runner, catalogue, progress.say, timeout, fresh)
        self._allow_pickle = allow_pickle
        self._measured: set[str] = set()

    def read_goldens(self, specs: Sequence[CaseSpec]) -> None:
        """Take the goldens that need no run, so that a mistake in one shows before anything is installed."""
        for spec in specs:
            if spec.case.name not in self.evidence:
                golden = goldens.stored_golden(spec.case, spec.golden, self._allow_pickle)
                self.evidence.update({spec.case.name: Evidence(golden)} if golden else {})

    def gather_goldens(self, specs: Sequence[CaseSpec]) -> None:
        self.read_goldens(specs)
        wanted = [spec for spec in specs if spec.case.name not in self.evidence]
        if wanted:
            self.progress.say(f"Making the golden for {wanted[0].case.name}{_and_more(len(wanted) - 1)}")
            made = goldens.run_goldens([(spec.case, spec.golden) for spec in wanted], self._evidence_runner)
            self.evidence |= {s.case.name: Evidence(golden) for s, golden in zip(wanted, made, strict=True)}

    def check(
        self,
        specs: Sequence[CaseSpec],
        cells: Sequence[Cell],
        *,
        fresh: bool = False,
        repeat: int = 1,
        on_outcome: OnOutcome | None = None,
    ) -> list[Result]:
        """A result for each subject on each cell, subject by subject."""
        return self.check_each([(s, cells) for s in specs], fresh=fresh, repeat=repeat, on_outcome=on_outcome)

    def check_each(
        self,
        wanted: Sequence[tuple[CaseSpec, Sequence[Cell]]],
        *,
        fresh: bool = False,
        repeat: int = 1,
        on_outcome: OnOutcome | None = None,
    ) -> list[Result]:
        """As `check`, where each subject has cells of its own."""
        specs = [spec for spec, _ in wanted]
        self.read_goldens(specs)
        runs = self._runs(wanted, fresh or self.fresh, repeat, on_outcome)
        # A golden serves only to judge outputs, or to tell an error from bad inputs.
        ran = [s for s in specs if any(o[0].state != "unavailable" for o in runs[s.case.name].values())]
        self.gather_goldens(ran)
        results = {spec.case.name: self._judged(spec, runs[spec.case.name]) for spec in specs}
        doubtful = [
            spec
            for spec in specs
            if spec.case.name not in self._measured
            and any(needs_noise(result.verdict) for result in results[spec.case.name])
        ]
        self.measure_noise(doubtful)
        results |= {spec.case.name: self._judged(spec, runs[spec.case.name]) for spec in doubtful}
        return [result for spec in specs for result in results[spec.case.name]]

    def _runs(
        self,
        wanted: Sequence[tuple[CaseSpec, Sequence[Cell]]],
        fresh: bool,
        repeat: int,
        on_outcome: OnOutcome | None,
    ) -> Runs:
        requests = [
            Request(cell, spec.case, fresh or attempt > 0)
            for attempt in range(repeat)
            for spec, cells in wanted
            for cell in dict.fromkeys(cells)
        ]
        outcomes = self.run(requests, on_outcome)
        runs: Runs = {spec.case.name: {} for spec, _ in wanted}
        for request, outcome in zip(requests, outcomes, strict=True):
            of_case = runs[request.case.name]
            of_case[request.cell] = (*of_case.get(request.cell, ()), outcome)
        return runs

    def run(self, requests: list[Request], on_outcome: OnOutcome | None = None) -> list[Outcome]:
        def done(number: int, outcome: Outcome) -> None:
            if on_outcome:
                on_outcome(requests[number], outcome)
            self.progress.advance(requests[number], outcome)
            if outcome.outputs and outcome.outputs[0] != requests[number].case.data_sets[0].expected:
                # Judging will need numpy. Imported now, it overlaps the runs that remain.
                importlib.import_module("onnx_matrix.judging.elements")

        self.progress.begin(requests)
        try:
            return self.runner.run_many(requests, done)
        finally:
            self.progress.end()

    def evidence_for(self, spec: CaseSpec) -> Evidence:
        return self.evidence.get(spec.case.name) or Evidence(goldens.NOT_MADE)

    def _judged(self, spec: CaseSpec, runs: dict[Cell, tuple[Outcome, ...]]) -> list[Result]:
        return judged(spec, self.evidence_for(spec), runs, self.blobs)

    def measure_noise(self, specs: Sequence[CaseSpec]) -> None:
        """Add each subject's rounding noise to its evidence, unless that was done before."""
        specs = [spec for spec in specs if spec.case.name not in self._measured]
        measured = noise.measure([(spec.case, spec.tolerance) for spec in specs], self._evidence_runner)
        for spec, found in zip(specs, measured, strict=True):
            self._measured.add(spec.case.name)
            self.evidence[spec.case.name] = replace(self.evidence[spec.case.name], noise=found)


def _and_more(count: int) -> str:
    return f" and {count} more" if count else ""
