"""The windows of bad releases."""

from collections.abc import Sequence
from itertools import dropwhile, groupby

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.collector import Result
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Answer, Bisection, Release, Stretch, Window
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search import histories
from onnx_matrix.judging import Unchecked


def bisect(
    prober: Prober, cells: Sequence[Cell], good: Cell | None = None, bad: Cell | None = None
) -> Bisection:
    """`cells` are one platform's releases, oldest first, with `good` and `bad` among them."""
    if good and bad:
        low, high = sorted((cells.index(good), cells.index(bad)))
        cells = cells[low : high + 1]
    search = _Search(prober, cells)
    flaky: list[str] = []
    try:
        if good and bad:
            search.between(good, bad)
        elif bad:
            search.around(bad)
        else:
            prober.results(cells)
            if good:
                search.check_claim(good, "good")
    except OutOfTime:
        search.notes.append("The time budget ended before the edges were found.")
    else:
        flaky = search.unconfirmed_edges()
    return search.report(flaky)


class _Search:
    def __init__(self, prober: Prober, cells: Sequence[Cell]) -> None:
        self._prober = prober
        self._cells = cells
        self.notes: list[str] = []

    def _probe(self, position: int) -> Answer:
        return self._prober.ask(self._cells[position])

    def _answers(self) -> dict[int, Answer]:
        seen = self._prober.seen
        return {at: self._prober.answer(seen[cell]) for at, cell in enumerate(self._cells) if cell in seen}

    def check_claim(self, cell: Cell, claim: Answer) -> Answer:
        answer = self._prober.ask(cell)
        if answer != claim:
            verdict = self._prober.seen[cell].verdict
            self.notes.append(f"{cell.version} was given as {claim}, and its status is {verdict.status}.")
            if claim == "good" and verdict.status == "inconclusive":
                self.notes.append(f"--golden {cell} takes its outputs as right.")
        return answer

    def between(self, good: Cell, bad: Cell) -> None:
        self._prober.results([good, bad])
        ends = {self.check_claim(good, "good"): good, self.check_claim(bad, "bad"): bad}
        if "good" in ends and "bad" in ends:
            histories.close_in(self._probe, self._cells.index(ends["good"]), self._cells.index(ends["bad"]))
            self.notes.append(
                "Only the edge between these two was searched for; --bad alone finds both edges."
            )
        else:
            self.notes.append("Nothing between the two was run. Without --good and --bad, every release is.")

    def around(self, bad: Cell) -> None:
        if self.check_claim(bad, "bad") == "bad":
            histories.spread_from(self._probe, self._cells.index(bad), len(self._cells))

    def unconfirmed_edges(self) -> list[str]:
        found = histories.windows(self._answers())
        positions = {
            at
            for w in found
            for at in (w.last_good, w.first_bad, w.last_bad, w.first_fixed)
            if at is not None
        }
        edges = [self._cells[at] for at in sorted(positions)]
        seen, answer = self._prober.seen, self._prober.answer
        fresh = self._prober.run_again(edges)
        self.notes += [
            f"{r.cell.version} could not be run again, so that edge is not confirmed. {r.verdict.detail}"
            for r in fresh
            if r.status == "unavailable"
        ]
        changed = {r.cell for r in fresh if r.status != "unavailable" and answer(r) != answer(seen[r.cell])}
        return [
            cell.version
            for cell in self._cells
            if cell in changed or (cell in seen and seen[cell].verdict.reason == "repeats-disagree")
        ]

    def report(self, flaky: list[str]) -> Bisection:
        answers, seen = self._answers(), self._prober.seen
        found = histories.windows(answers)
        # Two good ends prove nothing of what lies between them.
        releases = [
            Release(cell.version, answers[at], True, seen[cell].status, seen[cell].verdict.detail)
            if at in answers
            else Release(cell.version, histories.inferred(answers, at) if found else None, False)
            for at, cell in enumerate(self._cells)
        ]
        if not found:
            self._note_doubts(releases)
        first, spec = self._cells[0], self._prober.spec
        return Bisection(
            spec.case.name,
            first.series,
            tuple(releases),
            tuple(self._window(edges, releases) for edges in found),
            len(answers),
            tuple(flaky),
            tuple(self.notes),
            spec.command("explain", "--on", self._cells[found[-1].last_bad]) if found else "",
            self._unchecked(),
        )

    def _results(self) -> list[Result]:
        return [self._prober.seen[cell] for cell in self._cells if cell in self._prober.seen]

    def _unchecked(self) -> tuple[Unchecked, ...]:
        found: list[Unchecked] = []
        for result in self._results():
            found += result.verdict.unchecked
        return tuple(dict.fromkeys(found))

    def _note_doubts(self, releases: list[Release]) -> None:
        """Add a note for each reason why a range in which nothing fails is not shown to be sound."""
        passing = [result for result in self._results() if result.status == "pass"]
        if passing and all(result.is_golden for result in passing):
            self.notes.append(f"{passing[0].cell.version} is itself the golden, so nothing was compared.")
        from_first_good = list(dropwhile(lambda release: release.answer != "good", releases))
        if refusing := [release for release in from_first_good if release.status == "unsupported"]:
            self.notes.append(
                f"{refusing[0].version} refuses the model, though {from_first_good[0].version} runs it."
            )

    def _window(self, edges: histories.Edges, releases: list[Release]) -> Window:
        before = releases[0 if edges.last_good is None else edges.last_good + 1 : edges.first_bad]
        after = releases[edges.last_bad + 1 : edges.first_fixed]
        inside = [r for r in releases[edges.first_bad : edges.last_bad + 1] if r.ran and r.answer == "bad"]
        by_version = {
            cell.version: result for cell, result in self._prober.seen.items() if cell in self._cells
        }
        kinds = groupby(inside, lambda r: (r.status, by_version[r.version].verdict.reason))
        runs = [list(run) for _, run in kinds]
        return Window(
            None if edges.last_good is None else releases[edges.last_good].version,
            releases[edges.first_bad].version,
            releases[edges.last_bad].version,
            None if edges.first_fixed is None else releases[edges.first_fixed].version,
            tuple(release.version for release in (*before, *after)),
            tuple(map(_stretch, runs)),
            self._link(edges.last_good, edges.first_bad),
            self._link(edges.last_bad, edges.first_fixed),
        )

    def _link(self, older: int | None, newer: int | None) -> str:
        if older is None or newer is None or self._cells[older].build or self._cells[newer].build:
            return ""
        runtime = runtimes.RUNTIMES[self._cells[older].runtime]
        return runtime.compare_url(self._cells[older].version, self._cells[newer].version)


def _stretch(releases: list[Release]) -> Stretch:
    """Sum up releases that fail in one way. The newest one's message names it if the others differ."""
    newest = releases[-1]
    detail = newest.detail
    if any(release.detail != detail for release in releases):
        detail = f"In {newest.version}: {detail}"
    return Stretch(releases[0].version, newest.version, newest.status, detail)
