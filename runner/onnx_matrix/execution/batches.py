"""Jobs of the kind `batch`, which run many small models in one process. docs/protocol.md describes them."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from onnx_matrix.cases import Case, Model
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.cell import Cell
from onnx_matrix.execution.outcome import Outcome, Request
from onnx_matrix.reasons import Reason

Task = Literal["run", "optimizers"]


def request_for(cell: Cell, pack: Path, models: range, task: Task, seconds: float, timeout: float) -> Request:
    """Return the request for these lines of a pack. No model starts after `seconds`, except the first.

    `timeout` is for each model, and is not stretched for an emulator.
    """
    model = Model(str(pack), model_digest(pack, ()), pack.stat().st_size, inputs=(), outputs=())
    arguments = _arguments(task, models, seconds)
    return Request(cell, Case("batch", model, ()), kind="batch", arguments=arguments, timeout=timeout)


def results_of(outcome: Outcome) -> list[str]:
    """Return the JSON of the result of each model that was reached, in order."""
    return outcome.answer.get("models", [])


def run(request: Request, run_job: Callable[[Request], Outcome]) -> Outcome:
    """Run a batch in as many jobs as it takes. A job's death is the result of the model that it was on.

    The outcome is `ok`, unless the machine or the worker failed. Either way, it has the results so far.
    """
    task, first, stop, seconds = request.arguments
    models = range(int(first), int(stop))
    deadline = time.monotonic() + float(seconds)
    results: list[str] = []
    busy_seconds = 0.0
    while True:
        arguments = _arguments(task, models[len(results) :], deadline - time.monotonic())
        outcome = run_job(replace(request, arguments=arguments))
        results += results_of(outcome)
        busy_seconds += outcome.seconds
        if _is_failure_of_a_model(outcome):
            if len(results) == len(models) and outcome.state == "crash":
                results.pop()  # the process died as it ended, which must not go unseen
            if len(results) < len(models):
                results.append(_result_of_failure(outcome))
            outcome = Outcome("ok", ran=outcome.ran)
        if outcome.state != "ok" or len(results) == len(models) or time.monotonic() >= deadline:
            return replace(outcome, answer={"models": results}, seconds=busy_seconds, log="")


def _arguments(task: str, models: range, seconds: float) -> tuple[str, ...]:
    return task, str(models.start), str(models.stop), f"{max(seconds, 0):.3f}"


def _is_failure_of_a_model(outcome: Outcome) -> bool:
    """Whether the job failed, and in a way that says nothing of the models after the one that it was on."""
    if "models" not in outcome.answer:  # the worker died too, so nobody knows how far the job came
        return False
    return outcome.state in ("crash", "timeout") or outcome.reason == Reason.EMULATOR_FAILED


def _result_of_failure(outcome: Outcome) -> str:
    keys = ("state", "reason", "detail", "signal")
    return json.dumps({key: getattr(outcome, key) for key in keys} | {"outputs": []})
