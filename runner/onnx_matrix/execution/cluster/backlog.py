"""The requests that a cluster has still to run."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution.outcome import Interner, OnDone, Outcome, Request, unavailable
from onnx_matrix.reasons import Reason

# A request that was on this many workers as they died may be what kills them.
MAX_LOSSES = 3


class Backlog:
    """The requests of one `run_many`: those that wait, by their environment, and the outcomes so far."""

    def __init__(self, requests: Sequence[Request], on_done: OnDone | None) -> None:
        self.all = requests
        self.outcomes: dict[int, Outcome] = {}
        self.waiting: dict[Cell, deque[int]] = defaultdict(deque)
        self._on_done = on_done
        self._interner = Interner()
        self._losses: Counter[int] = Counter()
        for index in range(len(requests)):
            self._enqueue(index)

    def finish(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = self._interner.intern(outcome)
        if self._on_done:
            self._on_done(index, outcome)

    def retry(self, index: int) -> None:
        """Queue a request again whose worker was lost, unless that has happened too often."""
        self._losses[index] += 1
        if self._losses[index] < MAX_LOSSES:
            self._enqueue(index)
        else:
            cause = Unavailable(Reason.WORKER_DIED, f"{MAX_LOSSES} workers died on it.")
            self.finish(index, unavailable(cause))

    def _enqueue(self, index: int) -> None:
        self.waiting[environment_of(self.all[index].cell)].append(index)


def environment_of(cell: Cell) -> Cell:
    """Return the cell without the options that only its runtime sees."""
    own = runtimes.job_options(cell)
    return replace(cell, options=tuple(option for option in cell.options if option[0] not in own))
