"""The hooks through which long work reports its progress."""

import contextlib

from onnx_matrix.execution import Outcome, Request


class Progress:
    """Says nothing. Subclass it to show progress; `say` may be called from any thread."""

    def say(self, line: str) -> None:
        """A step that takes a while has begun."""

    def begin(self, requests: list[Request]) -> None:
        """A batch of runs has begun."""

    def advance(self, request: Request, outcome: Outcome) -> None:
        """One run of the batch has ended."""

    def end(self) -> None:
        """The batch is over."""

    def tick(self, share: float, line: str) -> None:
        """A hunt has done this share, from 0 to 1. It calls `end` when it is over."""

    def around_metric(self) -> contextlib.AbstractContextManager[object]:
        """Return the context in which the user's own metric is loaded or called."""
        return contextlib.nullcontext()
