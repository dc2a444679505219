"""A log as Windows leaves it: ONNX Runtime's lines in UTF-16, and Python's between them."""

from types import SimpleNamespace

import pytest

from onnx_matrix.worker import log
from onnx_matrix.worker.adapters import ort_cuda, ort_optimizers

WIDE = "GraphTransformer ConstantFolding modified: 1\nLoadLibrary failed with error 126\n"


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job.log").write_bytes(b"odd" + WIDE.encode("utf-16-le") + "né\n".encode())
    return {"scratch": str(tmp_path), "options": {}, "timeout": 60}


def test_both_encodings_are_read(job):
    assert log.read(job) == log.tail(job) == f"odd{WIDE}né\n"


def test_a_fall_back_keeps_its_cause(job):
    assert ort_cuda._cause_of_fallback(job) == ": LoadLibrary failed with error 126"


def test_the_optimizers_that_fired_are_found(job, tmp_path):
    ort = SimpleNamespace(set_default_logger_severity=lambda level: None, __file__=str(tmp_path / "ort.py"))
    listed = ort_optimizers.optimizer_names(job, lambda *arguments, **settings: None, ort)
    assert listed["fired"] == ["ConstantFolding"]
