"""What the worker asks of a runtime. Each module in `adapters` meets `Adapter`."""

from __future__ import annotations

import importlib
from typing import Any, Protocol, cast

from .protocol import Answer, JobMessage, ReasonCode


class Job(JobMessage):
    """A job as an adapter gets it: every path is absolute."""

    scratch: str
    """The worker's own folder, which outlasts the job."""
    files: str
    """A folder that the adapter may make. It is removed after the job."""


class Unsupported(Exception):
    """The release says that it lacks something that the model has."""


class Unavailable(Exception):
    """The cell that was asked for is not the one that would run."""

    def __init__(self, reason: ReasonCode, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Session(Protocol):
    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        """Return the outputs by name: arrays, `codec.Raw`, lists, dicts or None.

        The feeds are overwritten before the outputs are read. Hand over what the runtime returns, and
        copy it only where the runtime's interface says that it may lie in an input. Return only once
        any device has finished, since a timed job stops its clock then.
        """

    def facts(self) -> dict[str, str]:
        """Return what really ran, such as `provider` and `precision`. Called after the last run."""

    def close(self) -> None: ...


class Adapter(Protocol):
    """It may also define `rehearsal_model()`, which `rehearsal.py` describes, and these for timed jobs.

    `COMPILES_IN_FIRST_RUN = True` makes that run a part of the load time. `prepare_timing(job)` does what
    a user would do before shipping the model, and returns the job to time; the same one if it did nothing.
    """

    def load(self) -> str:
        """Import the runtime, touching no device and starting no thread, and return its version."""

    def open_model(self, job: Job) -> Session: ...


class OptimizingAdapter(Adapter, Protocol):
    """An adapter that also takes jobs of the kinds `optimizers` and `optimised`."""

    def list_optimizers(self, job: Job) -> Answer: ...

    def optimised_files(self, job: Job) -> dict[str, Any]:
        """Return the files of the model as the runtime has optimised it, each as an array of bytes."""


def adapter_named(name: str) -> Adapter:
    return cast(Adapter, importlib.import_module(f".adapters.{name}", __package__))
