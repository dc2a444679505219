"""Traces a crash in a batch to the model that caused it, which may be an earlier one than the one it hit."""

import bisect
from collections.abc import Callable
from dataclasses import replace

from onnx_matrix.hunts.screen.records import Screened

Crashes = Callable[[range], bool]
"""Whether a new process crashes on these models, by their numbers."""


def blame(models: range, crash: Screened, crashes: Crashes) -> tuple[int, Screened]:
    """Return the model to suspect, with its result, for a process that ran these and crashed on the last.

    A model that damages the heap can give the right outputs, and leave the crash to another.
    """
    victim = models[-1]
    if len(models) == 1 or crashes(models[-1:]):
        return victim, crash
    if not crashes(models):
        detail = f"{crash.detail} It did not recur, alone or after the models from {models.start} on."
        return victim, replace(crash, detail=detail)
    # The cause is the last model that a process must start from in order to crash.
    earlier = models[:-1]
    harmless = bisect.bisect_left(
        earlier, True, lo=1, key=lambda first: not crashes(range(first, victim + 1))
    )
    culprit = earlier[harmless - 1]
    detail = f"Model {victim} crashes only in a process that has run model {culprit}. {crash.detail}"
    return culprit, replace(crash, detail=detail)
