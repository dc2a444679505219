"""Cases on cells, judged: the step that `run`, `bisect`, `explain` and `qualify` all repeat."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import Subject
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.results import Result, judged
from onnx_matrix.evidence import goldens, noise
from onnx_matrix.evidence.runner import Bench
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.judging import Evidence
from onnx_matrix.judging.judge import needs_noise
from onnx_matrix.matrix import Catalogue

# By case and cell: the outcome, then its repeats.
Runs = dict[str, dict[Cell, tuple[Outcome, ...]]]
OnOutcome = Callable[[Request, Outcome], None]


class Lab:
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
        self._bench = Bench(runner, catalogue, progress.say, timeout, fresh)
        self._allow_pickle = allow_pickle
        self._measured: set[str] = set()

    def read_goldens(self, subjects: Sequence[Subject]) -> None:
        """Take the goldens that need no run, so that a mistake in one shows before anything is installed."""
        for subject in subjects:
            if subject.case.name not in self.evidence:
                golden = goldens.stored_golden(subject.case, subject.golden, self._allow_pickle)
                self.evidence.update({subject.case.name: Evidence(golden)} if golden else {})

    def gather_goldens(self, subjects: Sequence[Subject]) -> None:
        self.read_goldens(subjects)
        wanted = [subject for subject in subjects if subject.case.name not in self.evidence]
        if wanted:
            self.progress.say(f"Making the golden for {wanted[0].case.name}{_and_more(len(wanted) - 1)}")
            made = goldens.run_goldens([(subject.case, subject.golden) for subject in wanted], self._bench)
            self.evidence |= {s.case.name: Evidence(golden) for s, golden in zip(wanted, made, strict=True)}

    def check(
        self,
        subjects: Sequence[Subject],
        cells: Sequence[Cell],
        *,
        fresh: bool = False,
        repeat: int = 1,
        on_outcome: OnOutcome | None = None,
    ) -> list[Result]:
        """A result for each subject on each cell, subject by subject."""
        return self.check_each(
            [(s, cells) for s in subjects], fresh=fresh, repeat=repeat, on_outcome=on_outcome
        )

    def check_each(
        self,
        wanted: Sequence[tuple[Subject, Sequence[Cell]]],
        *,
        fresh: bool = False,
        repeat: int = 1,
        on_outcome: OnOutcome | None = None,
    ) -> list[Result]:
        """As `check`, where each subject has cells of its own."""
        subjects = [subject for subject, _ in wanted]
        self.read_goldens(subjects)
        runs = self._runs(wanted, fresh or self.fresh, repeat, on_outcome)
        # A golden serves only to judge outputs, or to tell an error from bad inputs.
        ran = [s for s in subjects if any(o[0].state != "unavailable" for o in runs[s.case.name].values())]
        self.gather_goldens(ran)
        results = {subject.case.name: self._judged(subject, runs[subject.case.name]) for subject in subjects}
        doubtful = [
            subject
            for subject in subjects
            if subject.case.name not in self._measured
            and any(needs_noise(result.verdict) for result in results[subject.case.name])
        ]
        self.measure_noise(doubtful)
        results |= {subject.case.name: self._judged(subject, runs[subject.case.name]) for subject in doubtful}
        return [result for subject in subjects for result in results[subject.case.name]]

    def _runs(
        self,
        wanted: Sequence[tuple[Subject, Sequence[Cell]]],
        fresh: bool,
        repeat: int,
        on_outcome: OnOutcome | None,
    ) -> Runs:
        requests = [
            Request(cell, subject.case, fresh or attempt > 0)
            for attempt in range(repeat)
            for subject, cells in wanted
            for cell in dict.fromkeys(cells)
        ]
        outcomes = self.run(requests, on_outcome)
        runs: Runs = {subject.case.name: {} for subject, _ in wanted}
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

    def evidence_for(self, subject: Subject) -> Evidence:
        return self.evidence.get(subject.case.name) or Evidence(goldens.NOT_MADE)

    def _judged(self, subject: Subject, runs: dict[Cell, tuple[Outcome, ...]]) -> list[Result]:
        return judged(subject, self.evidence_for(subject), runs, self.blobs)

    def measure_noise(self, subjects: Sequence[Subject]) -> None:
        """Add each subject's rounding noise to its evidence, unless that was done before."""
        subjects = [subject for subject in subjects if subject.case.name not in self._measured]
        measured = noise.measure([(subject.case, subject.tolerance) for subject in subjects], self._bench)
        for subject, found in zip(subjects, measured, strict=True):
            self._measured.add(subject.case.name)
            self.evidence[subject.case.name] = replace(self.evidence[subject.case.name], noise=found)


def _and_more(count: int) -> str:
    return f" and {count} more" if count else ""
