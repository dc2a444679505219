"""A seed's models, screened on every core by threads that take turns with their reader."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Iterator

from onnx_matrix import generator, scope
from onnx_matrix.cell import Cell
from onnx_matrix.generator import Support
from onnx_matrix.hunts.screen.lane import Lane, Round
from onnx_matrix.hunts.screen.maker_process import MakerProcess
from onnx_matrix.hunts.screen.records import Batch, Suspect, Tally
from onnx_matrix.hunts.screen.screener import Screener

# A round runs for this long at most, and first generates this many models at most.
_ROUND_SECONDS = 2.0
_ROUND_MODELS = 128
# About what it takes to generate a model.
_MAKING_SECONDS = 0.004
# Screening waits while its reader is this far behind.
_MAX_UNREAD_SUSPECTS = 100
# How long the rounds that are under way at the deadline may take to end.
_LAST_SECONDS = 0.5
_END_SECONDS = 2.0
# A wait with no limit cannot be interrupted on Windows.
_POLL_SECONDS = 0.1


class Stream:
    """Iterating gives the batches as they end. Between two, the reader may use the runner itself."""

    def __init__(
        self, screener: Screener, cell: Cell, seed: int, support: Support, deadline: float, count: int | None
    ) -> None:
        self._screener = screener
        self._cell = cell
        self._seed = seed
        self._support = support
        self._deadline = deadline
        self._count = count
        self._capacity = screener.runner.capacity(cell)
        self._lanes: list[Lane] = []
        self._threads: list[threading.Thread] = []
        # This guards what follows it.
        self._changed = threading.Condition()
        self.tally = Tally()
        """Of all that has been screened, whether read or not."""
        self._unread: deque[Round] = deque()
        self._error: BaseException | None = None
        self._next_number = 0
        self._working_lanes = 0
        self._reader_waits = False
        self._is_closed = False

    def start(self) -> None:
        jobs, machines, is_queued = self._capacity
        # Where jobs queue, one lane generates while another has its turn.
        lanes = min(self._screener.cores, 2 * jobs * machines) if is_queued else jobs
        width = jobs * math.ceil(machines / lanes) if is_queued else 1
        self._working_lanes = lanes
        for index in range(lanes):
            lane = Lane(self._screener, self._cell, MakerProcess(self._seed, self._support))
            self._lanes.append(lane)
            # The reader's own jobs need a core, and must not have to queue.
            gives_way = is_queued or index == 0
            thread = threading.Thread(
                target=scope.bound(self._work), args=(lane, width, gives_way), daemon=True
            )
            thread.start()
            self._threads.append(thread)

    def __iter__(self) -> Iterator[Batch]:
        while finished := self._next_round():
            suspects = []
            for number, result in finished.suspects:
                suspects.append(
                    Suspect(number, generator.generate(self._seed, number, self._support), result)
                )
            yield Batch(finished.tally, tuple(suspects))

    def close(self) -> None:
        """End the screening. If a round is under way, that ends every job of the runner."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for lane in self._lanes:
            lane.maker.kill()
        self._join(_POLL_SECONDS)
        if any(thread.is_alive() for thread in self._threads):
            self._screener.runner.abort()
            self._join(_END_SECONDS)
        for lane in self._lanes:
            lane.close()

    def _join(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _next_round(self) -> Round | None:
        """Wait for a round to end. Return None once there will be none. Raises what a lane raised."""
        with self._changed:
            self._reader_waits = True
            try:
                self._changed.notify_all()
                while not self._unread and not self._error and not self._is_over():
                    self._changed.wait(_POLL_SECONDS)
            finally:
                self._reader_waits = False
            if self._unread:
                return self._unread.popleft()
            if self._error:
                raise self._error
            return None

    def _is_over(self) -> bool:
        return not self._working_lanes or self._seconds_left() < -_LAST_SECONDS

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _work(self, lane: Lane, width: int, gives_way: bool) -> None:
        """Run a lane's rounds, each on `width` packs, until the stream ends."""
        try:
            while self._wait_for_turn(gives_way):
                while len(lane.packs) < width and (numbers := self._take_numbers(width)):
                    lane.add_pack(numbers)
                if not lane.packs:
                    break
                finished = lane.run_round(min(_ROUND_SECONDS, self._seconds_left()))
                with self._changed:
                    self.tally += finished.tally
                    self._unread.append(finished)
                    self._changed.notify_all()
        except BaseException as error:
            with self._changed:
                self._error = self._error or error
        with self._changed:
            self._working_lanes -= 1
            self._changed.notify_all()

    def _wait_for_turn(self, gives_way: bool) -> bool:
        """Wait until a lane may start a round. Return False if it never may."""
        with self._changed:
            while not self._is_closed and not self._error and self._seconds_left() > 0:
                reader_is_idle = self._reader_waits and not self._unread
                backlog = sum(len(finished.suspects) for finished in self._unread)
                if reader_is_idle or (not gives_way and backlog < _MAX_UNREAD_SUSPECTS):
                    return True
                self._changed.wait()
        return False

    def _take_numbers(self, width: int) -> range:
        """Return the numbers of the next pack's models: as many as a round has the time for."""
        seconds_per_model = self._screener.seconds_per_model(self._cell) or _ROUND_SECONDS
        in_a_round = _ROUND_SECONDS / seconds_per_model
        in_the_time_left = self._seconds_left() / (seconds_per_model + width * _MAKING_SECONDS)
        size = max(1, math.ceil(min(_ROUND_MODELS / width, in_a_round, in_the_time_left)))
        with self._changed:
            if self._count is not None:
                size = min(size, self._count - self._next_number)
            self._next_number += size
            return range(self._next_number - size, self._next_number)


@contextlib.contextmanager
def open_stream(
    screener: Screener,
    cell: Cell,
    seed: int,
    support: Support,
    deadline: float = math.inf,
    count: int | None = None,
) -> Iterator[Stream]:
    """Screen a seed's models until `time.monotonic()` passes the deadline, or `count` have been tried.

    The screener must have run something on the cell, as `support` does. Iterating raises `Unavailable` if
    the machine keeps failing.
    """
    stream = Stream(screener, cell, seed, support, deadline, count)
    try:
        stream.start()
        yield stream
    finally:
        stream.close()
