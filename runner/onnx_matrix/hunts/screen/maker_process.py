"""The host's end of a child process that runs `maker.py`."""

import contextlib
import json
import os
import subprocess
import sys
from collections import Counter
from typing import TypeVar

import msgspec

from onnx_matrix import processes, storage
from onnx_matrix.errors import OwnFault, SystemRefused
from onnx_matrix.generator import Support
from onnx_matrix.hunts.screen import maker
from onnx_matrix.hunts.screen.maker import Check, Checked, Make

T = TypeVar("T")
# It never imports the user's program, and finds the packages wherever that program has.
_PROGRAM = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {maker.__name__} as m; m.main()"
# Each process has one core, and its arrays are tiny.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_EXIT_SECONDS = 1


class MakerProcess:
    def __init__(self, seed: int, support: Support) -> None:
        self._seed = seed
        self._support = support
        self._log = storage.scratch_path(".log")
        command = [sys.executable, "-P", "-W", "ignore", "-c", _PROGRAM, json.dumps(list(map(str, sys.path)))]
        with self._log.open("wb") as log:
            self._process = processes.spawn(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | _ONE_THREAD,
            )
        assert self._process.stdin and self._process.stdout
        self._orders = self._process.stdin
        self._answers = self._process.stdout

    def make(self, numbers: range) -> bytes:
        """Return the pack of the models with these numbers."""
        return self._ask(Make(self._seed, self._support, numbers.start, numbers.stop), str).encode()

    def check(self, first: int, results: list[str]) -> Checked:
        """Compare the worker's results with the models that were made, from the number `first` on."""
        return self._ask(Check(first, results), Checked)

    def kill(self) -> None:
        processes.kill(self._process)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for stream in (self._orders, self._answers):
            with contextlib.suppress(OSError):
                stream.close()
        with contextlib.suppress(OSError):
            self._log.unlink()

    def _ask(self, order: Make | Check, kind: type[T]) -> T:
        with contextlib.suppress(OSError):  # it has died, and gives no answer
            self._orders.write(msgspec.json.encode(order) + b"\n")
            self._orders.flush()
        for line in self._answers:
            # As Python starts, a `sitecustomize` may print anything.
            if line.startswith(maker.ANSWER_START) and line.endswith(b"\n"):
                return msgspec.json.decode(
                    line.removeprefix(maker.ANSWER_START), type=kind, dec_hook=_counter
                )
        raise self._error_of_death()

    def _error_of_death(self) -> OwnFault | SystemRefused:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        last_line = self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        if last_line:
            return OwnFault(f"The generator of models failed: {last_line}", "Please report it.")
        problem = f"A process that generates models was ended, with code {self._process.returncode}."
        return SystemRefused(problem, "If memory ran out, give a lower --jobs.")


def _counter(kind: type, counts: dict[str, int]) -> Counter[str]:
    """Decode the one type in a `Tally` that msgspec does not know."""
    return Counter(counts)
