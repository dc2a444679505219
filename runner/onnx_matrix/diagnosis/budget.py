"""A time budget. It is checked between runs, so a search stops with what it has."""

import math
import time

from onnx_matrix.record import Record


class OutOfTime(Exception):
    """The budget has ended. The search that catches this reports what it has."""


class Budget(Record):
    deadline: float = math.inf

    @staticmethod
    def of(seconds: float) -> "Budget":
        return Budget(time.monotonic() + seconds)

    def share(self, part: float) -> "Budget":
        """Return a part of what is left, so that one step cannot starve the later ones."""
        return Budget.of((self.deadline - time.monotonic()) * part)

    @property
    def has_ended(self) -> bool:
        return time.monotonic() >= self.deadline

    def check(self) -> None:
        if self.has_ended:
            raise OutOfTime
