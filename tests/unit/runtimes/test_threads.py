import pytest

from onnx_matrix.matrix.syntax import parse
from onnx_matrix.runtimes import threads


@pytest.mark.parametrize(
    ("cell", "ran", "remark"),
    [
        ("ort", {}, threads.ONE_THREAD),
        ("ort/threads=0", {"threads": "1"}, threads.ONE_THREAD),
        ("ort/threads=0", {"threads": "8"}, ""),
        ("ort/threads=2", {}, ""),
        ("ort/execution_mode=parallel", {}, ""),
        ("ort/cuda", {}, ""),
        ("openvino/threads=4", {"threads": "1"}, threads.ONE_THREAD),
        ("reference", {}, ""),
        ("reference/threads=0", {}, "onnx.reference ignores threads=."),
    ],
)
def test_a_pass_says_where_it_cannot_speak_for_several_threads(cell, ran, remark):
    assert threads.remark_on_pass(parse(cell), ran) == remark
