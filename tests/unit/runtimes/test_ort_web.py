import pytest

from onnx_matrix import platforms, runtimes
from onnx_matrix.errors import Unavailable, UsageError
from onnx_matrix.matrix import syntax
from onnx_matrix.matrix.patterns import Pattern


def test_webgpu_is_a_cell_of_its_own():
    on_gpu = syntax.parse("onnxruntime-web@1.19.2/opt=basic/WebGPU")
    on_cpu = syntax.parse("ort-web@1.19.2/opt=basic")
    assert str(on_gpu) == "ort-web@1.19.2/webgpu/opt=basic"
    assert not runtimes.same_cell(on_gpu, on_cpu)
    assert not Pattern(syntax.parse_parts("ort-web/webgpu")).matches(on_cpu)


@pytest.mark.parametrize("text", ["ort/webgpu", "ort-web/cuda", "ort-web/arena=off", "ort-web/opt=offline"])
def test_what_does_not_exist_is_refused(text):
    with pytest.raises(UsageError):
        syntax.parse(text)


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ("python=3.11", "no-such-option"),
        ("env.OMP_NUM_THREADS=2", "no-such-option"),
        ("webgpu", "no-browser"),
    ],
)
def test_a_cell_that_cannot_be_had_downloads_nothing(empty_cache, monkeypatch, part, reason):
    monkeypatch.setenv("ONNX_MATRIX_BROWSER", "absent-browser")
    cell = syntax.parse(f"ort-web@1.19.2/{part}")
    with pytest.raises(Unavailable) as raised:
        platforms.prepare(runtimes.requirements_of(cell), runtimes.target_of(cell), pytest.fail)
    assert raised.value.reason == reason
