"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import contextlib
import os
import sys
import threading
import time
from collections import Counter
from typing import TYPE_CHECKING

from onnx_matrix.cell import Cell
from onnx_matrix.cli import output
from onnx_matrix.collector.progress import Progress
from onnx_matrix.execution import Outcome, Request
from onnx_matrix.reports.text import clean

if TYPE_CHECKING:
    import rich.progress

# Work that ends sooner needs no progress.
_DELAY_SECONDS = 1.0
# While a cell still has runs to do, lines are this far apart.
_LINE_SECONDS = 30
_TICK_SECONDS = 10


def for_stderr() -> Progress:
    if sys.stderr.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb":
        return _Bar()
    return _Lines()


class _Lines(Progress):
    _last_tick: float | None = None

    def say(self, line: str) -> None:
        output.log(line)

    def around_metric(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.redirect_stdout(sys.stderr)  # standard output holds only the answer

    def begin(self, requests: list[Request]) -> None:
        self._left: Counter[Cell] = Counter(request.cell for request in requests)
        self._done = 0
        self._total = len(requests)
        self._last_line = time.monotonic()

    def advance(self, request: Request, outcome: Outcome) -> None:
        self._done += 1
        self._left[request.cell] -= 1
        interval = _LINE_SECONDS if self._left[request.cell] else _DELAY_SECONDS
        if self._total > 1 and time.monotonic() - self._last_line > interval:
            self.say(f"[{self._done}/{self._total}] {request.cell}")
            self._last_line = time.monotonic()

    def tick(self, share: float, line: str) -> None:
        now = time.monotonic()
        if self._last_tick is None:
            self._last_tick = now
        elif now - self._last_tick >= _TICK_SECONDS:
            self.say(f"[{share:.0%}] {line}")
            self._last_tick = now


class _Bar(_Lines):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bar: rich.progress.Progress | None = None
        self._active = False
        self._timer: threading.Timer | None = None

    def say(self, line: str) -> None:
        with self._lock:
            if self._bar:
                self._bar.console.print(clean(line), markup=False, highlight=False)
            else:
                super().say(line)

    def begin(self, requests: list[Request]) -> None:
        self._done = 0
        self._total = len(requests)
        self._active = True
        self._timer = threading.Timer(_DELAY_SECONDS, self._show)
        self._timer.daemon = True
        self._timer.start()

    def _show(self) -> None:
        from rich import console, progress

        with self._lock:
            if self._active and not self._bar:
                self._bar = progress.Progress(
                    progress.SpinnerColumn(),
                    progress.BarColumn(),
                    progress.MofNCompleteColumn(),
                    progress.TimeElapsedColumn(),
                    progress.TextColumn("{task.description}", markup=False),
                    console=console.Console(stderr=True),
                    transient=True,
                )
                self._task = self._bar.add_task("", total=self._total, completed=self._done)
                self._bar.start()

    def advance(self, request: Request, outcome: Outcome) -> None:
        with self._lock:
            self._done += 1
            if self._bar:
                self._bar.update(self._task, completed=self._done, description=str(request.cell))

    def tick(self, share: float, line: str) -> None:
        if not self._active:
            self._done = 0
            self._total = 100
            self._active = True
            self._show()
        with self._lock:
            if self._bar:
                self._bar.update(self._task, completed=int(100 * share), description=line)

    def end(self) -> None:
        if self._timer:
            self._timer.cancel()
        with self._lock:
            self._active = False
            if self._bar:
                self._bar.stop()
            self._bar = None
