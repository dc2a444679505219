"""Runs packs of models on any cell, with time limits that follow the cell's speed."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onnx_matrix import generator, host, storage
from onnx_matrix.cell import Cell
from onnx_matrix.errors import Unavailable
from onnx_matrix.execution import Outcome, Runner, batches
from onnx_matrix.execution.outcome import DEFAULT_TIMEOUT
from onnx_matrix.execution.pool import Setup, setup_of
from onnx_matrix.generator import Sample, Support
from onnx_matrix.hunts.screen import packs
from onnx_matrix.hunts.screen.records import Screened

# A model is taken to hang after this many times the cell's usual time, and some seconds more.
_HANG_FACTOR = 30
_HANG_SECONDS = 5.0
# A job's first model also waits for the device, or for a browser's page.
_DEVICE_HANG_SECONDS = 20.0
_FIRST_HANG_SECONDS = 60.0
# Less work than this does not repay another core.
_SHARE_SECONDS = 0.2
_JOB_SECONDS = 30.0


class Part(NamedTuple):
    """Some of the models of a pack, by their lines."""

    pack: Path
    models: range


@dataclass
class _Pace:
    seconds: float = 0.0
    models: int = 0


class Screener:
    """It keeps nothing in the cache, and several threads may use it at once."""

    def __init__(self, runner: Runner, timeout: float = DEFAULT_TIMEOUT, jobs: int | None = None) -> None:
        """No model gets longer than `timeout`. `jobs` is how many of this machine's cores may be used."""
        self.runner = runner
        self.cores = jobs or host.cores()
        self._timeout = timeout
        self._paces: dict[Setup, _Pace] = {}
        self._lock = threading.Lock()

    def support(self, cell: Cell) -> Support:
        """Return the opsets and types that the cell takes. Raises `Unavailable` if it cannot be had."""
        probes = generator.probes()
        results = self.screen(cell, probes)
        failures = [result for result in results if result.is_failure_of_the_machine]
        if failures and not any(result.is_suspect or result.state == "same" for result in results):
            raise Unavailable(failures[0].reason, failures[0].detail)
        pairs = zip(probes, results, strict=True)
        # A wrong result, a crash or a hang is no refusal. Leaving that type out would hide the fault.
        refusals = ("unsupported", "unavailable", "error")
        return generator.support_from({probe.name for probe, result in pairs if result.state not in refusals})

    def screen(self, cell: Cell, samples: Sequence[Sample]) -> list[Screened]:
        """Return what the cell does with each sample, in order."""
        pack = storage.scratch_path(".jsonl")
        screened: dict[int, Screened] = {}
        parts = [Part(pack, models) for models in self._shares(cell, len(samples))]
        try:
            pack.write_bytes(packs.pack(samples).encode())
            while parts:
                for part, outcome in zip(parts, self.run(cell, parts, "run", _JOB_SECONDS), strict=True):
                    screened |= _compare(samples, part.models, outcome)
                parts = _not_screened(parts, screened)
        finally:
            pack.unlink(missing_ok=True)
        return [screened[index] for index in range(len(samples))]

    def run(self, cell: Cell, parts: Sequence[Part], task: batches.Task, seconds: float) -> list[Outcome]:
        """Run the parts side by side, each for about so many seconds at most."""
        timeout = self._hang_seconds(cell)
        requests = [batches.request_for(cell, *part, task, seconds, timeout) for part in parts]
        outcomes = self.runner.run_many(requests)
        if task == "run":
            for outcome in outcomes:
                self._note_pace(cell, outcome, timeout)
        return outcomes

    def seconds_per_model(self, cell: Cell) -> float | None:
        """Return the mean time of a model in the cell's environment, or None if it has run none."""
        with self._lock:
            pace = self._paces.get(setup_of(cell))
            return pace.seconds / pace.models if pace else None

    def _note_pace(self, cell: Cell, outcome: Outcome, timeout: float) -> None:
        models = len(batches.results_of(outcome))
        # Hangs must not count, or each would lengthen the wait for the next.
        if models and 0 < outcome.seconds < timeout:
            with self._lock:
                pace = self._paces.setdefault(setup_of(cell), _Pace())
                pace.seconds += outcome.seconds
                pace.models += models

    def _hang_seconds(self, cell: Cell) -> float:
        usual = self.seconds_per_model(cell)
        if usual is None:
            return min(self._timeout, _FIRST_HANG_SECONDS)
        least = _DEVICE_HANG_SECONDS if cell.cuda or cell.webgpu else _HANG_SECONDS
        return min(self._timeout, math.ceil(least + _HANG_FACTOR * usual))

    def _shares(self, cell: Cell, count: int) -> list[range]:
        """Divide so many models among the cores that they are worth."""
        worth = int(count * (self.seconds_per_model(cell) or 0) / _SHARE_SECONDS)
        shares = 1
        if worth > 1:
            capacity = self.runner.capacity(cell)
            shares = min(worth, capacity.jobs * capacity.machines)
        size = max(1, math.ceil(count / shares))
        return [range(first, min(first + size, count)) for first in range(0, count, size)]


def failure_of(outcome: Outcome) -> Screened:
    """Return the result of a model that was not reached, because its batch ended with this outcome."""
    return Screened("unavailable", outcome.reason, outcome.detail)


def _compare(samples: Sequence[Sample], models: range, outcome: Outcome) -> dict[int, Screened]:
    """Return, by index, the results of the models that the outcome settles."""
    results = batches.results_of(outcome)
    reached = zip(models, results, strict=False)
    screened = {index: packs.compare(samples[index], result) for index, result in reached}
    if outcome.state != "ok":
        screened |= dict.fromkeys(models[len(results) :], failure_of(outcome))
    return screened


def _not_screened(parts: list[Part], screened: dict[int, Screened]) -> list[Part]:
    left = []
    for pack, models in parts:
        done = sum(index in screened for index in models)
        if done < len(models):
            left.append(Part(pack, models[done:]))
    return left
