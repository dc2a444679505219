import pytest

from onnx_matrix import host
from onnx_matrix.execution.scheduler import slots_for
from onnx_matrix.matrix.syntax import parse


@pytest.mark.parametrize(
    ("cell", "jobs", "slots"),
    [
        ("ort", 16, 1),
        ("ort/threads=0", 8, 8),
        ("ort/execution_mode=parallel", 8, 8),
        ("ort/threads=2", 8, 2),
        ("ort/threads=2", 16, 4),
        ("tvm/threads=64", 8, 8),
        ("reference/threads=0", 8, 1),
    ],
)
def test_a_job_is_left_a_core_for_each_thread(monkeypatch, cell, jobs, slots):
    monkeypatch.setattr(host, "cores", lambda: 8)
    assert slots_for(parse(cell), jobs) == slots
