"""How many generated models are screened in a second."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import Row

from onnx_matrix import host, scope
from onnx_matrix.cell import Cell
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.hunts.screening import Screener, open_stream

CELL = Cell("ort", "1.32.0")
SEED = 0
SECONDS = 30
TARGET = 100


def hunt(home: Path) -> Iterator[Row]:
    with scope.opened(), contextlib.closing(LocalRunner()) as runner:
        screener = Screener(runner)
        support = screener.support(CELL)
        began = time.monotonic()
        with open_stream(screener, CELL, SEED, support, began + SECONDS) as stream:
            models = sum(batch.tally.models for batch in stream)
        seconds = time.monotonic() - began
    rate = models / seconds / host.cores()
    figures = f"{models:,} models in {seconds:.1f} s"
    yield Row(
        "Screening generated models", figures, f"{rate:.0f} a second a core", f">= {TARGET}", rate >= TARGET
    )
