"""One core's share of a stream: it generates packs, has them run and compares the results, in rounds."""

import contextlib
import json
import time
from collections import Counter
from dataclasses import dataclass, field

from onnx_matrix import runtimes, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import Outcome, batches
from onnx_matrix.hunts.screen import damage
from onnx_matrix.hunts.screen.maker_process import MakerProcess
from onnx_matrix.hunts.screen.records import Screened, Tally
from onnx_matrix.hunts.screen.screener import Part, Screener, failure_of
from onnx_matrix.worker.protocol import PackedResult

# Reading which optimizers change a model costs more than running it.
_LOGGED_ONE_IN = 8
_MAX_FAILED_ROUNDS = 3
# Ample for running again what a round has run.
_REPEAT_SECONDS = 30.0


@dataclass
class Round:
    tally: Tally = field(default_factory=Tally)
    suspects: list[tuple[int, Screened]] = field(default_factory=list)
    """Each with its model's number."""


@dataclass
class _Pack:
    first: int
    """The number of its first model."""
    left: Part


class Lane:
    def __init__(self, screener: Screener, cell: Cell, maker: MakerProcess) -> None:
        self.maker = maker
        self.packs: list[_Pack] = []
        self._screener = screener
        self._cell = cell
        self._failed_rounds = 0
        self._logs = runtimes.RUNTIMES[cell.runtime].disabling is not None
        self._logs_due = 0.0

    def add_pack(self, numbers: range) -> None:
        """Generate these models, for the rounds to come."""
        path = storage.scratch_path(".jsonl")
        self.packs.append(_Pack(numbers.start, Part(path, range(len(numbers)))))
        path.write_bytes(self.maker.make(numbers))

    def run_round(self, seconds: float) -> Round:
        """Run every pack for about so long at most. Raises `Unavailable` if the machine keeps failing."""
        deadline = time.monotonic() + seconds
        outcomes = self._screener.run(self._cell, [pack.left for pack in self.packs], "run", seconds)
        finished = Round()
        reached = []
        failures = []
        for pack, outcome in zip(self.packs, outcomes, strict=True):
            results = _results_with_failure(outcome)[: len(pack.left.models)]
            path, models = pack.left
            checked = self.maker.check(pack.first + models.start, results)
            finished.tally += checked.tally
            finished.suspects += self._suspects_among(checked.notable, pack)
            failures += [result for result in checked.notable.values() if result.is_failure_of_the_machine]
            reached.append(Part(path, models[: len(results)]))
            pack.left = Part(path, models[len(results) :])
        self._note_failures(finished.tally, failures)
        # A model that hangs as it is opened would do so again.
        if not any(result.state == "timeout" for _, result in finished.suspects):
            seconds_left = deadline - time.monotonic()
            finished.tally += self._log_optimizers(reached, finished.tally.models, seconds_left)
        self._remove([pack for pack in self.packs if not pack.left.models])
        return finished

    def close(self) -> None:
        self.maker.close()
        self._remove(list(self.packs))

    def _suspects_among(self, results: dict[int, Screened], pack: _Pack) -> list[tuple[int, Screened]]:
        """Return the suspects of the pack's last run, with each crash put down to its cause."""
        suspects = []
        first_in_process = pack.first + pack.left.models.start
        for number, result in results.items():
            if result.state == "crash":
                models = range(first_in_process, number + 1)
                suspects.append(damage.blame(models, result, lambda again: self._crashes(pack, again)))
            elif result.is_suspect:
                suspects.append((number, result))
            if result.state in ("crash", "timeout"):
                first_in_process = number + 1
        return suspects

    def _crashes(self, pack: _Pack, numbers: range) -> bool:
        part = Part(pack.left.pack, range(numbers.start - pack.first, numbers.stop - pack.first))
        (outcome,) = self._screener.run(self._cell, [part], "run", _REPEAT_SECONDS)
        return any(json.loads(result)["state"] == "crash" for result in batches.results_of(outcome))

    def _remove(self, packs: list[_Pack]) -> None:
        for pack in packs:
            self.packs.remove(pack)
            with contextlib.suppress(OSError):  # the scratch folder goes at the end anyway
                pack.left.pack.unlink()

    def _note_failures(self, tally: Tally, failures: list[Screened]) -> None:
        has_failed = bool(failures) and not tally.models
        self._failed_rounds = self._failed_rounds + 1 if has_failed else 0
        if self._failed_rounds >= _MAX_FAILED_ROUNDS:
            raise Unavailable(failures[-1].reason, failures[-1].detail)

    def _log_optimizers(self, parts: list[Part], screened: int, seconds: float) -> Tally:
        """If it is due, open the models again in a job of its own, where logging can change no result."""
        tally = Tally()
        self._logs_due += screened / _LOGGED_ONE_IN
        if not self._logs or self._logs_due <= 0 or not screened:
            return tally
        results: list[PackedResult] = []
        for outcome in self._screener.run(self._cell, parts, "optimizers", seconds):
            results += map(json.loads, batches.results_of(outcome))
        self._logs_due -= len(results)
        for result in results:
            answer = result.get("answer", {})
            if answer.get("logged"):
                optimizers = frozenset(answer["logged"])
                tally += Tally(logged=1, fired=Counter(answer["fired"]), optimizers=optimizers)
        return tally


def _results_with_failure(outcome: Outcome) -> list[str]:
    """Return a batch's results. If the machine failed, the next model is given up, since it may be why."""
    results = batches.results_of(outcome)
    if outcome.state == "ok":
        return results
    return [*results, json.dumps(vars(failure_of(outcome)))]
