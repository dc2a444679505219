"""From one failing cell to its releases, platforms, optimizer, nodes, workaround and bug report."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result, Subject
from onnx_matrix.collector.lab import Lab
from onnx_matrix.diagnosis import axes, bisecting, bundle, issue, optimizers, pairs, reducing, workarounds
from onnx_matrix.diagnosis.budget import Budget, OutOfTime
from onnx_matrix.diagnosis.inquiry import Inquiry
from onnx_matrix.diagnosis.records import DEFAULT_BUDGET, EXPLANATION, STEPS, Explanation, Reduction
from onnx_matrix.errors import UsageError
from onnx_matrix.evidence.bench import REFERENCE, UNOPTIMISED
from onnx_matrix.judging.comparison import compare
from onnx_matrix.judging.verdicts import terms_for

_REPEATS = 2


def explain(
    lab: Lab,
    subject: Subject,
    cell: Cell,
    *,
    good: Cell | None = None,
    others: Sequence[Cell] = (),
    steps: Collection[str] = STEPS,
    budget: float = DEFAULT_BUDGET,
    folder: Path,
) -> Explanation:
    """`others` are the matrix's cells, whose platforms are tried too. Writes into `folder`."""
    inquiry = Inquiry(lab, subject)
    first = inquiry.results([cell])[0]
    with _taking_a_side(inquiry, first):
        found = _Explaining(inquiry, first, Budget.of(budget)).run(good, others, steps, folder / "bundle")
    storage.save(folder / EXPLANATION, found)
    return found


@contextlib.contextmanager
def _taking_a_side(inquiry: Inquiry, first: Result) -> Iterator[None]:
    """In a dispute, hold every cell against the source that this one differs from."""
    lab, subject = inquiry.lab, inquiry.subject
    evidence = lab.evidence_for(subject)
    golden = evidence.golden
    inquiry.doubts_count = first.status == "inconclusive"
    if not (inquiry.doubts_count and golden.witness and golden.rival and first.outcome.state == "ok"):
        yield
        return
    terms = terms_for(subject.case, subject.tolerance, lab.blobs, golden)
    differs = compare(first.outcome.outputs, golden.witness.outputs, terms).differences
    side = replace(golden, witness=golden.witness if differs else golden.rival, rival=None)
    lab.evidence[subject.case.name] = replace(evidence, golden=side)
    try:
        yield
    finally:
        lab.evidence[subject.case.name] = evidence


class _Explaining:
    def __init__(self, inquiry: Inquiry, first: Result, budget: Budget) -> None:
        self._inquiry, self._first, self._budget = inquiry, first, budget
        self._lab, self._cell = inquiry.lab, first.cell
        self._found = Explanation(first.case, str(first.cell), first.status, first.verdict.detail)

    def _note(self, sentence: str) -> None:
        self._found = replace(self._found, notes=(*self._found.notes, sentence))

    @contextlib.contextmanager
    def _step(self, doing: str, share: float) -> Iterator[None]:
        self._lab.progress.say(doing)
        self._inquiry.budget = self._budget.share(share)
        try:
            yield
        except OutOfTime:
            self._note(
                f"The time budget ended while {doing[0].lower()}{doing[1:]}; --budget sets a longer one."
            )

    def run(
        self, good: Cell | None, others: Sequence[Cell], steps: Collection[str], folder: Path
    ) -> Explanation:
        inquiry, cell = self._inquiry, self._cell
        if not self._is_real():
            return self._found
        if good and inquiry.ask(good) != "good":
            result = inquiry.seen[good]
            raise UsageError(
                f"--good {good} does not pass ({result.status}): {result.verdict.detail}",
                "Name another cell, or leave --good out.",
            )
        if good is None and (trusted := self._fault_of_the_file()):
            self._found = replace(self._found, good=inquiry.subject.golden.path)
            self._note(f"The two files differ on {trusted} too, so they were compared node by node.")
            if "reduce" in steps:
                with self._step("Finding where the two models part", 1):
                    self._bundle(pairs.locate(inquiry, cell, trusted), trusted, folder)
            return self._found
        if "releases" in steps:
            with self._step("Searching the releases", 0.5):
                self._found = replace(
                    self._found, bisection=bisecting.bisect(inquiry, self._history(), bad=cell)
                )
        if "platforms" in steps:
            with self._step("Trying other platforms", 0.4):
                self._found = replace(self._found, platforms=axes.compare_platforms(inquiry, cell, others))
        if "optimizer" in steps:
            with self._step("Searching the optimizers", 0.5):
                self._found = replace(self._found, optimisation=optimizers.find_optimizers(inquiry, cell))
        if "reduce" in steps:
            with self._step("Reducing the model", 1):
                self._reduce(good or self._find_good(others), folder)
        return replace(self._found, workarounds=workarounds.proven(inquiry, cell, self._found))

    def _is_real(self) -> bool:
        inquiry, first = self._inquiry, self._first
        if first.status in ("unavailable", "unsupported"):
            return False
        # A hang is not worth waiting for twice more.
        repeats = [
            inquiry.again([self._cell])[0] for _ in range(1 if first.status == "timeout" else _REPEATS)
        ]
        runs = [first, *repeats]
        bad = [result for result in runs if inquiry.answer(result) == "bad"]
        if 0 < len(bad) < len(runs):
            said = f"Flaky: it failed in {len(bad)} of {len(runs)} runs, so a search would mislead."
            self._found = replace(
                self._found, status=bad[0].status, detail=bad[0].verdict.detail, repeats=said, flaky=True
            )
            return False
        same = all(
            (r.outcome.state, r.outcome.outputs) == (first.outcome.state, first.outcome.outputs)
            for r in repeats
        )
        how = "The same" if same else "The same status, with other values,"
        self._found = replace(self._found, repeats=f"{how} in {len(runs)} runs, each a new process.")
        return bool(bad)

    def _fault_of_the_file(self) -> Cell | None:
        """The cell that gave the golden model's outputs, if this model differs even there."""
        golden = self._lab.evidence_for(self._inquiry.subject).golden
        if not golden.model or not golden.witness or not self._first.verdict.differences:
            return None
        for cell in (self._lab.catalogue.cell(UNOPTIMISED), golden.witness.cell):
            if cell and (answer := self._inquiry.ask(cell)) != "skipped":
                return cell if answer == "bad" else None
        return None

    def _history(self) -> list[Cell]:
        """Every release, and the cell itself if it is a build, a pre-release or yanked."""
        cells = self._lab.catalogue.history(self._cell)
        return cells if self._cell in cells else bisecting.in_order([*cells, self._cell])

    def _find_good(self, others: Sequence[Cell]) -> Cell | None:
        """The nearest cell that passes: the less differs, the less a part can fail for another reason."""
        inquiry, cell = self._inquiry, self._cell

        def candidates() -> Iterator[Cell]:
            yield from optimizers.lower_levels(cell)[:1]
            bisection = self._found.bisection
            if bisection is None:
                history = self._history()
                ready = [other for other in history if other != cell and self._lab.runner.is_prepared(other)]
                yield from sorted(
                    ready, key=lambda other: abs(history.index(other) - history.index(cell) - 0.1)
                )[:4]
                bisection = bisecting.bisect(inquiry, history, bad=cell)
            edges = (
                version for window in bisection.windows for version in (window.first_fixed, window.last_good)
            )
            yield from (cell.at(version) for version in edges if version)
            yield from axes.elsewhere(inquiry, cell, others)[0]
            witness = self._lab.evidence_for(inquiry.subject).golden.witness
            yield from [witness.cell] if witness and witness.cell else []
            yield from map(self._lab.catalogue.cell, (UNOPTIMISED, REFERENCE))

        return next((other for other in candidates() if inquiry.ask(other) == "good"), None)

    def _reduce(self, good: Cell | None, folder: Path) -> None:
        if good is None:
            self._note(
                "No cell that was tried passes, so nothing was reduced. Check the golden, or use --good."
            )
            return
        self._found = replace(self._found, good=str(good))
        names = self._found.optimisation.optimizers if self._found.optimisation else ()
        cured = optimizers.without(self._cell, names) if names else None
        self._bundle(reducing.reduce(self._inquiry, self._cell, good, cured), good, folder)

    def _bundle(self, reduced: reducing.Reduced | None, good: Cell, folder: Path) -> None:
        if reduced is None:
            self._note(f"No difference shows against {self._found.good} itself, so nothing was reduced.")
            return
        case = bundle.write_case(reduced, folder, self._lab)
        data = case.data_sets[0]
        inputs, outputs = (
            {name: value.describe() for name, value in side.items()}
            for side in (data.inputs, data.expected or {})
        )
        whole = self._inquiry.subject.case.model.nodes
        reduction = Reduction(
            str(folder),
            reduced.nodes,
            inputs,
            outputs,
            whole,
            reduced.probes,
            reduced.minimal,
            reduced.hidden_by_exposing,
            reduced.golden_nodes,
        )
        # Evidence is kept by case name, and the reduced case must not be judged by the whole one's golden.
        result = self._lab.check(
            [Subject(replace(case, name=f"reduced {case.model.digest} {storage.digest(data)}"))], [self._cell]
        )[0]
        if self._first.status == "mismatch" and result.status != "mismatch":
            self._note(f"On its own the reduced case is {result.status}. {result.verdict.detail}")
        pair = reduced.golden is not None
        bundle.write_requirements(result, folder)
        if doubt := bundle.write_and_check_script(case, result, good, pair, folder, self._lab):
            self._note(doubt)
        self._found = replace(self._found, reduction=reduction, bundle=str(folder), reproduces=not doubt)
        issue.write(self._found, result, folder, pair)
