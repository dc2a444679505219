"""The optimizers that ran are listed even if one of them never ends."""

import signal
import sys
from types import SimpleNamespace

import pytest

from onnx_matrix.worker.adapters.ort_optimizers import optimizer_names


@pytest.mark.skipif(sys.platform != "linux", reason="the model is loaded in a child only on Linux")
def test_a_hang_while_optimising_keeps_what_was_logged(tmp_path):
    def hang(job, level, **settings):
        signal.pause()

    (tmp_path / "job.log").write_text("GraphTransformer ConstantFolding modified: 1\n")
    ort = SimpleNamespace(set_default_logger_severity=lambda level: None, __file__=str(tmp_path / "ort.py"))
    names = optimizer_names({"options": {}, "scratch": str(tmp_path), "timeout": 0.1}, hang, ort)
    assert names["fired"] == ["ConstantFolding"]
