"""Runs cases on cells and judges them: the step that `run`, `bisect`, `explain` and `qualify` repeat."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import Generation
from onnx_matrix.cell import Cell
from onnx_matrix.collector.contradiction_table import ContradictionTable
from onnx_matrix.collector.evidence_table import EvidenceTable
from onnx_matrix.collector.metric_table import MetricTable
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.region_table import RegionTable
from onnx_matrix.collector.restamper import Restamper
from onnx_matrix.collector.results import Result, judge_case
from onnx_matrix.evidence import first_runs, generated_inputs, goldens, noise
from onnx_matrix.evidence.runner import EvidenceRunner
from onnx_matrix.evidence.trials import Trials
from onnx_matrix.execution import Outcome, Request, Runner
from onnx_matrix.judging import Evidence, Golden
from onnx_matrix.judging.judge import needs_noise
from onnx_matrix.matrix import Catalogue
from onnx_matrix.tolerance import MetricSource

# For one case: each cell's outcome, then its repeats.
OutcomesByCell = dict[Cell, tuple[Outcome, ...]]
OnOutcome = Callable[[Request, Outcome], None]


class Checker:
    """Checks cases on cells, and gathers each case's golden and noise at most once.

    A `golden` that is passed to a method takes the place of the case's own, for that call only.
    """

    def __init__(
        self,
        runner: Runner,
        catalogue: Catalogue,
        progress: Progress,
        timeout: float,
        fresh: bool = False,
        allow_pickle: bool = False,
        metrics: Mapping[str, MetricSource] | None = None,
    ) -> None:
        self.runner = runner
        self.catalogue = catalogue
        self.progress = progress
        self.fresh = fresh
        self.blobs = storage.cached_blobs()
        self.evidence = EvidenceTable()
        self.metrics = MetricTable(metrics or {}, self.blobs, progress)
        self.restamper = Restamper(runner)
        self.evidence_runner = EvidenceRunner(runner, catalogue, progress.say, timeout, fresh)
        self.contradictions = ContradictionTable(self.evidence_runner)
        self._regions = RegionTable(self.evidence_runner)
        self._allow_pickle = allow_pickle

    def settle_inputs(
        self, specs: Sequence[CaseSpec], generations: Sequence[Generation | None]
    ) -> tuple[CaseSpec, ...]:
        """Return the specs with their generated inputs settled. `generations` is what each asked for."""
        self.metrics.load(specs)
        drafts = {}
        for number, spec in enumerate(specs):
            if spec.case.generated or spec.case.rollout:
                trials = Trials(spec.golden, self.evidence_runner)
                drafts[number] = generated_inputs.Draft(spec.case, generations[number], trials)
        # Trials may install a runtime, and a mistake in a golden should show before that.
        self.read_goldens([spec for spec in specs if not _golden_needs_settled_inputs(spec)])
        settled = list(specs)
        for number, case in zip(drafts, generated_inputs.settle(list(drafts.values())), strict=True):
            settled[number] = replace(specs[number], case=case)
        return tuple(settled)

    def check(
        self,
        specs: Sequence[CaseSpec],
        cells: Sequence[Cell],
        *,
        golden: Golden | None = None,
        fresh: bool = False,
        repeat: int = 1,
        on_outcome: OnOutcome | None = None,
    ) -> list[Result]:
        """Return a result for each case on each cell, case by case."""
        wanted = [(spec, cells) for spec in specs]
        return self.check_each(wanted, golden=golden, fresh=fresh, repeat=repeat, on_outcome=on_outcome)

    def check_each(
        self,
        wanted: Sequence[tuple[CaseSpec, Sequence[Cell]]],
        *,
        golden: Golden | None = None,
        fresh: bool = False,
        repeat: int = 1,
        on_outcome: OnOutcome | None = None,
    ) -> list[Result]:
        """Do as `check` does, where each case has cells of its own."""
        specs = [spec for spec, _ in wanted]
        if golden is None:
            self.read_goldens(specs)
        outcomes = self._run_cases(wanted, fresh or self.fresh, repeat, on_outcome)
        return self.judge(list(zip(specs, outcomes, strict=True)), golden)

    def run_requests(self, requests: list[Request], on_outcome: OnOutcome | None = None) -> list[Outcome]:
        """Run the requests as one batch, and report its progress. A refused stamp comes back with advice."""

        def on_done(number: int, outcome: Outcome) -> None:
            request = requests[number]
            if on_outcome and not self.restamper.may_help(request, outcome):
                on_outcome(request, outcome)
            self.progress.advance(request, outcome)
            if outcome.outputs and outcome.outputs[0] != request.case.data_sets[0].expected:
                # Judging will need numpy. Imported now, it overlaps the runs that remain.
                importlib.import_module("onnx_matrix.judging.elements")

        self.progress.begin(requests)
        try:
            outcomes = self.runner.run_many(requests, on_done)
        finally:
            self.progress.end()
        refusals = {}
        for number, (request, outcome) in enumerate(zip(requests, outcomes, strict=True)):
            if self.restamper.may_help(request, outcome):
                refusals[number] = request, outcome
        if refusals:
            for number, outcome in zip(refusals, self.restamper.advise(list(refusals.values())), strict=True):
                outcomes[number] = outcome
                if on_outcome:
                    on_outcome(requests[number], outcome)
        return outcomes

    def judge(
        self, cases: Sequence[tuple[CaseSpec, OutcomesByCell]], golden: Golden | None = None
    ) -> list[Result]:
        """Judge outcomes that are in hand, after gathering the goldens, regions and noise that they need."""
        if golden is None:
            # A golden serves only to judge outputs, or to tell an error from bad inputs.
            self.gather_goldens([spec for spec, outcomes in cases if _any_ran(outcomes)])
        results = [self._judge_case(spec, outcomes, golden) for spec, outcomes in cases]
        doubtful = {}
        for number, (spec, outcomes) in enumerate(cases):
            if self.contradictions.gather(spec.case, results[number]):
                results[number] = self._judge_case(spec, outcomes, golden)
            if self._gather_regions(spec, results[number], golden):
                results[number] = self._judge_case(spec, outcomes, golden)
            is_doubtful = any(needs_noise(result.verdict) for result in results[number])
            if is_doubtful and not self.evidence.has_noise(spec):
                doubtful[number] = spec
        self.measure_noise(list(doubtful.values()))
        for number in doubtful:
            spec, outcomes = cases[number]
            results[number] = self._judge_case(spec, outcomes, golden)
        for number, (spec, outcomes) in enumerate(cases):
            if spec.case.has_steps and self._gather_steps(spec, results[number], golden):
                results[number] = self._judge_case(spec, outcomes, golden)
        return [result for of_case in results for result in of_case]

    def without_history(self, spec: CaseSpec, result: Result) -> Result | None:
        """Return the result with each data set as a session's first run, or None if that changes nothing."""
        outcome = first_runs.without_history(result.cell, spec.case, result.outcome, self.evidence_runner)
        if outcome == result.outcome:
            return None
        return self.judge([(spec, {result.cell: (outcome,)})])[0]

    def evidence_for(self, spec: CaseSpec, golden: Golden | None = None) -> Evidence:
        """Return what has been gathered for the case so far."""
        evidence = self.evidence.get(spec)
        if regions := self._regions.get(spec):
            evidence = replace(evidence, regions=regions)
        if contradictions := self.contradictions.get(spec.case):
            evidence = replace(evidence, contradictions=contradictions)
        if measurements := self.metrics.get(spec):
            evidence = replace(evidence, measurements=measurements)
        return evidence if golden is None else replace(evidence, golden=golden)

    def read_goldens(self, specs: Sequence[CaseSpec]) -> None:
        """Read the goldens that need no run, so that a mistake in one shows before anything is installed."""
        for spec in specs:
            if self.evidence.has_golden(spec):
                continue
            builds = self.catalogue.builds.values()
            golden = goldens.golden_without_run(spec.case, spec.golden, self._allow_pickle, builds)
            if golden:
                self.evidence.set_golden(spec, golden)

    def gather_goldens(self, specs: Sequence[CaseSpec]) -> None:
        """Read or compute each golden that is still missing."""
        self.read_goldens(specs)
        missing = [spec for spec in specs if not self.evidence.has_golden(spec)]
        if not missing:
            return
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        self.progress.say(f"Making the golden for {missing[0].case.name}{more}")
        computed = goldens.run_goldens([(spec.case, spec.golden) for spec in missing], self.evidence_runner)
        for spec, golden in zip(missing, computed, strict=True):
            self.evidence.set_golden(spec, golden)

    def measure_noise(self, specs: Sequence[CaseSpec]) -> None:
        """Add each case's rounding noise to its evidence, unless that was done before."""
        missing = [spec for spec in specs if not self.evidence.has_noise(spec)]
        measured = noise.measure([(spec.case, spec.tolerance) for spec in missing], self.evidence_runner)
        for spec, sizes in zip(missing, measured, strict=True):
            self.evidence.set_noise(spec, sizes)

    def _run_cases(
        self,
        wanted: Sequence[tuple[CaseSpec, Sequence[Cell]]],
        fresh: bool,
        repeat: int,
        on_outcome: OnOutcome | None,
    ) -> list[OutcomesByCell]:
        """Return the outcomes of each case, in the order of `wanted`."""
        requests = []
        case_numbers = []
        for attempt in range(repeat):
            for number, (spec, cells) in enumerate(wanted):
                for cell in dict.fromkeys(cells):
                    requests.append(Request(cell, spec.case, fresh or attempt > 0, twice=True))
                    case_numbers.append(number)
        outcomes = self.run_requests(requests, on_outcome)
        by_case: list[OutcomesByCell] = [{} for _ in wanted]
        for number, request, outcome in zip(case_numbers, requests, outcomes, strict=True):
            earlier = by_case[number].get(request.cell, ())
            by_case[number][request.cell] = (*earlier, outcome)
        return by_case

    def _gather_regions(self, spec: CaseSpec, results: Sequence[Result], golden: Golden | None) -> bool:
        """Check the regions of the results that they could settle. Returns whether any were checked."""
        differing = [result for result in results if result.verdict.differences]
        if not differing:
            return False
        return self._regions.gather(spec, golden or self.evidence.get(spec).golden, differing)

    def _gather_steps(self, spec: CaseSpec, results: Sequence[Result], golden: Golden | None) -> bool:
        return self._regions.gather_steps(spec, golden or self.evidence.get(spec).golden, results)

    def _judge_case(self, spec: CaseSpec, outcomes: OutcomesByCell, golden: Golden | None) -> list[Result]:
        if spec.tolerance.metric_names():
            for runs in outcomes.values():
                self.metrics.gather(spec, golden or self.evidence.get(spec).golden, runs)
        return judge_case(spec, self.evidence_for(spec, golden), outcomes, self.blobs)


def _golden_needs_settled_inputs(spec: CaseSpec) -> bool:
    if spec.case.rollout:
        return True
    return spec.case.generated and spec.golden.kind == "recorded"


def _any_ran(outcomes: OutcomesByCell) -> bool:
    return any(runs[0].state != "unavailable" for runs in outcomes.values())
