"""The way that files reach a container, checked with a native worker and so with no engine."""

import contextlib

import numpy as np
import onnx

from onnx_matrix import platforms, storage
from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request, connection
from onnx_matrix.execution.pool import setup_of
from onnx_matrix.platforms.process import ProcessTransport
from support import read_case, text_model, write_case
from support.runtime_checks import assert_exact

CELL = Cell("ort", "1.32.0")


def case_that_adds(weight, folder):
    """A case whose weights are external data."""
    x = np.arange(4, dtype=np.float32)
    weights = np.full(4, weight, np.float32)
    model = text_model("g (float[4] x) => (float[4] y) { y = Add(x, w) }")
    write_case(folder, model, [x], [x + weights])
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, size_threshold=0)
    return read_case(folder)


def test_files_travel_both_ways_and_spare_ones_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(ProcessTransport, "shares_files", False)
    monkeypatch.setattr(connection, "KEPT_BYTES", 0)
    first = case_that_adds(0.125, tmp_path / "first")
    second = case_that_adds(0.375, tmp_path / "second")
    environment = platforms.prepare(*setup_of(CELL), print)
    # The outputs can then be in the host's cache only by being sent.
    monkeypatch.setenv("ONNX_MATRIX_CACHE", str(tmp_path / "cache"))
    storage.cached_blobs().put(np.arange(4, dtype=np.float32).tobytes())
    with contextlib.closing(connection.WorkerConnection(environment, 1 << 30)) as worker:
        worker.greet()
        for case in (first, first, second, first):
            outcome = worker.run(Request(CELL, case), 60)
            assert_exact(outcome, case)
            assert storage.cached_blobs().path(outcome.outputs[0]["y"].blob).stat().st_size == 16
            held = [model.parent.name for model in storage.scratch().rglob("models/*/model.onnx")]
            assert held == [case.model.digest]
