"""How many generated models are screened in a second."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import Row

import onnx_matrix
from onnx_matrix import host, scope
from onnx_matrix.cell import Cell
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.hunts.screen import Screener, open_stream

CELL = Cell("ort", "1.32.0")
SEED = 0
SECONDS = 30
TARGET = 100


def hunt(home: Path) -> Iterator[Row]:
    yield _row("Screening generated models", *_screen(), TARGET)
    found = onnx_matrix.hunt(str(CELL), onnx_matrix.Options(seed=SEED, results=home), seconds=2 * SECONDS)
    yield _row("The same in a whole hunt, which also confirms", found.models, found.seconds, 0)


def _screen() -> tuple[int, float]:
    """Return how many models were screened, and in how many seconds."""
    with scope.opened(), contextlib.closing(LocalRunner()) as runner:
        screener = Screener(runner)
        support = screener.support(CELL)
        began = time.monotonic()
        with open_stream(screener, CELL, SEED, support, began + SECONDS) as stream:
            models = sum(batch.tally.models for batch in stream)
        return models, time.monotonic() - began


def _row(work: str, models: int, seconds: float, least: int) -> Row:
    rate = models / seconds / host.cores()
    figures = f"{models:,} models in {seconds:.1f} s"
    return Row(work, figures, f"{rate:.0f} a second a core", f">= {least}" if least else "", rate >= least)
