"""Finds the windows of bad releases."""

from collections.abc import Hashable, Sequence
from itertools import dropwhile, groupby

from onnx_matrix import runtimes, versions
from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Answer, Bisection, Release, Stretch, Window
from onnx_matrix.diagnosis.prober import Prober
from onnx_matrix.diagnosis.search import histories
from onnx_matrix.judging import Unchecked, independence
from onnx_matrix.reasons import Reason


def history_of(prober: Prober, cell: Cell) -> list[Cell]:
    """Return every release, and the cell itself if it is a build, a pre-release or yanked."""
    cells = prober.checker.catalogue.history(cell)
    return cells if cell in cells else versions.oldest_first([*cells, cell])


def bisect(
    prober: Prober, cells: Sequence[Cell], good: Cell | None = None, bad: Cell | None = None
) -> Bisection:
    """Search `cells`, which are one platform's releases, oldest first, with `good` and `bad` among them."""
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
            search.everywhere()
            if good:
                search.check_claim(good, "good")
    except OutOfTime:
        search.notes.append("The time budget ended before the edges were found.")
    else:
        flaky = search.flaky_releases()
    return search.report(flaky, bad)


def so_far(prober: Prober, cells: Sequence[Cell]) -> Bisection:
    """Return what the prober's results show of these releases, and run no other."""
    return _Search(prober, cells).report([], None)


class _Search:
    """The state of one bisection. A position is an index into `cells`."""

    def __init__(self, prober: Prober, cells: Sequence[Cell]) -> None:
        self._prober = prober
        self._cells = cells
        self.notes: list[str] = []

    def check_claim(self, cell: Cell, claim: Answer) -> Answer:
        """Return the cell's answer, and add a note if that is not what the user said."""
        answer = self._prober.ask(cell)
        if answer != claim:
            result = self._prober.seen[cell]
            standing = self._prober.criterion.standing(result)
            self.notes.append(f"{cell.version} was given as {claim}, and {standing}.")
            if claim == "good" and result.status == "inconclusive":
                self.notes.append(f"--golden {cell} takes its outputs as right.")
        return answer

    def everywhere(self) -> None:
        """Find the windows around the releases that are tried first. Only all can show that none is bad."""
        self._prober.results(self._prober.criterion.first_to_try(self._cells))
        if not histories.windows(self._answers()):
            self._prober.results(self._cells)
        histories.close_edges(self._probe, self._answers())
        histories.look_between(self._probe, self._kind, self._answers())

    def between(self, good: Cell, bad: Cell) -> None:
        """Find the edge between two releases, even if the user has them the wrong way round."""
        self._prober.results([good, bad])  # both at once
        ends: dict[Answer, int] = {}
        ends[self.check_claim(good, "good")] = self._cells.index(good)
        ends[self.check_claim(bad, "bad")] = self._cells.index(bad)
        if "good" in ends and "bad" in ends:
            histories.close_in(self._probe, ends["good"], ends["bad"])
            histories.look_between(self._probe, self._kind, self._answers())
            self.notes.append(
                "Only the edge between these two was searched for; --bad alone finds both edges."
            )
        else:
            self.notes.append("Nothing between the two was run. Without --good and --bad, every release is.")

    def around(self, bad: Cell) -> None:
        """Find both edges of the window that holds this release."""
        if self.check_claim(bad, "bad") == "bad":
            histories.spread_from(self._probe, self._cells.index(bad), len(self._cells))
            histories.look_between(self._probe, self._kind, self._answers())

    def flaky_releases(self) -> list[str]:
        """Run each edge again, and return the versions whose runs disagree."""
        prober = self._prober
        flaky = set()
        for result in prober.run_again(self._edge_cells()):
            if result.status == "unavailable":
                self.notes.append(
                    f"{result.cell.version} could not be run again, so that edge is not confirmed. "
                    f"{result.verdict.detail}"
                )
            elif prober.answer(result) != prober.answer(prober.seen[result.cell]):
                flaky.add(result.cell)
        for result in self._results().values():
            if result.verdict.reason == Reason.REPEATS_DISAGREE:
                flaky.add(result.cell)
        return [cell.version for cell in self._cells if cell in flaky]

    def report(self, flaky: list[str], bad: Cell | None) -> Bisection:
        answers = self._answers()
        windows = histories.windows(answers)
        # Two good ends prove nothing of what lies between them.
        releases = self._releases(answers, infer=bool(windows))
        spec = self._prober.spec
        next_command = ""
        if windows:
            next_command = spec.command("explain", "--on", self._cell_to_explain(windows, bad))
        else:
            self._note_doubts(releases)
        self._note_unwitnessed()
        return Bisection(
            case=spec.case.name,
            series=self._cells[0].series,
            releases=tuple(releases),
            windows=tuple(self._window(edges, releases) for edges in windows),
            probes=len(answers),
            flaky=tuple(flaky),
            notes=tuple(self.notes),
            next_command=next_command,
            not_compared=self._unchecked(),
            restamped=self._prober.restamping(),
        )

    def _cell_to_explain(self, windows: list[histories.Edges], bad: Cell | None) -> Cell:
        """Return the last release of the window that holds `bad`, or else of the newest window."""
        for edges in windows:
            if bad in self._cells[edges.first_bad : edges.last_bad + 1]:
                return self._cells[edges.last_bad]
        return self._cells[windows[-1].last_bad]

    def _probe(self, position: int) -> Answer:
        return self._prober.ask(self._cells[position])

    def _kind(self, position: int) -> Hashable:
        return self._prober.criterion.kind(self._prober.seen[self._cells[position]])

    def _results(self) -> dict[int, Result]:
        """Return the result of each release that has been run, by position."""
        seen = self._prober.seen
        return {position: seen[cell] for position, cell in enumerate(self._cells) if cell in seen}

    def _answers(self) -> dict[int, Answer]:
        return {position: self._prober.answer(result) for position, result in self._results().items()}

    def _edge_cells(self) -> list[Cell]:
        positions: set[int | None] = set()
        for edges in histories.windows(self._answers()):
            positions.update((edges.last_good, edges.first_bad, edges.last_bad, edges.first_fixed))
        return [cell for position, cell in enumerate(self._cells) if position in positions]

    def _releases(self, answers: dict[int, Answer], infer: bool) -> list[Release]:
        releases = []
        for position, cell in enumerate(self._cells):
            if position in answers:
                verdict = self._prober.seen[cell].verdict
                release = Release(cell.version, answers[position], True, verdict.status, verdict.detail)
            else:
                answer = histories.inferred(answers, position) if infer else None
                release = Release(cell.version, answer, ran=False)
            releases.append(release)
        return releases

    def _unchecked(self) -> tuple[Unchecked, ...]:
        unchecked: list[Unchecked] = []
        for result in self._results().values():
            unchecked += result.verdict.unchecked
        return tuple(dict.fromkeys(unchecked))

    def _note_unwitnessed(self) -> None:
        """Add a note if the passes rest, wholly or in part, on the runtime alone."""
        for result in self._results().values():
            if result.verdict.unwitnessed and not result.is_golden:
                self.notes.append(independence.note(result.verdict.unwitnessed))
                return

    def _note_doubts(self, releases: list[Release]) -> None:
        """Add a note for each reason why a range in which nothing fails is not shown to be sound."""
        passing = [result for result in self._results().values() if result.status == "pass"]
        if passing and all(result.is_golden for result in passing):
            self.notes.append(f"{passing[0].cell.version} is itself the golden, so nothing was compared.")
        from_first_good = list(dropwhile(lambda release: release.answer != "good", releases))
        refusing = [release for release in from_first_good if release.status == "unsupported"]
        if refusing:
            self.notes.append(
                f"{refusing[0].version} refuses the model, though {from_first_good[0].version} runs it."
            )
        judged = [release for release in releases if release.answer == "good"]
        unjudged = [release for release in releases if release.answer == "skipped"]
        if 0 < len(judged) < len(unjudged):
            self.notes.append(
                f"Only {len(judged)} of {len(releases)} releases could be judged. "
                f"The oldest of them is {judged[0].version}."
            )

    def _window(self, edges: histories.Edges, releases: list[Release]) -> Window:
        after_last_good = 0 if edges.last_good is None else edges.last_good + 1
        before = releases[after_last_good : edges.first_bad]
        after = releases[edges.last_bad + 1 : edges.first_fixed]
        return Window(
            last_good=None if edges.last_good is None else releases[edges.last_good].version,
            first_bad=releases[edges.first_bad].version,
            last_bad=releases[edges.last_bad].version,
            first_fixed=None if edges.first_fixed is None else releases[edges.first_fixed].version,
            skipped=tuple(release.version for release in (*before, *after) if release.ran),
            not_run=tuple(release.version for release in (*before, *after) if not release.ran),
            stretches=self._stretches(edges),
            broken_by=self._compare_url(edges.last_good, edges.first_bad),
            fixed_by=self._compare_url(edges.last_bad, edges.first_fixed),
        )

    def _stretches(self, edges: histories.Edges) -> tuple[Stretch, ...]:
        """Group the bad releases of a window by how they fail."""
        bad = [
            result
            for position, result in self._results().items()
            if edges.first_bad <= position <= edges.last_bad and self._prober.answer(result) == "bad"
        ]
        groups = groupby(bad, lambda result: (result.status, result.verdict.reason))
        return tuple(_stretch(list(results)) for _, results in groups)

    def _compare_url(self, older: int | None, newer: int | None) -> str:
        if older is None or newer is None or self._cells[older].build or self._cells[newer].build:
            return ""
        runtime = runtimes.RUNTIMES[self._cells[older].runtime]
        return runtime.compare_url(self._cells[older].version, self._cells[newer].version)


def _stretch(results: list[Result]) -> Stretch:
    """Sum up releases that fail in one way. The newest one's message names it if the others differ."""
    newest = results[-1]
    detail = newest.verdict.detail
    if any(result.verdict.detail != detail for result in results):
        detail = f"In {newest.cell.version}: {detail}"
    return Stretch(results[0].cell.version, newest.cell.version, newest.status, detail)
