"""What the worker asks of a runtime. Each module in `adapters` meets `Adapter`."""

from __future__ import annotations

import importlib
from typing import Any, Dict, Protocol, cast

Message = Dict[str, Any]


class Unsupported(Exception):
    """The release says that it lacks something that the model has."""


class Unavailable(Exception):
    """The cell that was asked for is not the one that would run."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Session(Protocol):
    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        """Outputs by name: arrays, `codec.Raw`, lists, dicts or None."""

    def facts(self) -> dict[str, str]:
        """What really ran, such as `provider` and `precision`. Asked after the last run."""

    def close(self) -> None: ...


class Adapter(Protocol):
    def load(self) -> str:
        """Import the runtime, touching no device and starting no thread, and give its version."""

    def open_model(self, job: Message) -> Session:
        """`job` has `model`, `options`, `cuda`, `libraries`, `inputs`, `outputs` and `scratch`.
        Its `files` names a folder that the adapter may make, and that is removed after the job.

        An adapter may also define `answer(job) -> Message`, for jobs whose `ask` is set;
        and `warm_up()`, for work that every job would repeat, under the same rules as `load`.
        """


def adapter_named(name: str) -> Adapter:
    return cast(Adapter, importlib.import_module(f".adapters.{name}", __package__))
