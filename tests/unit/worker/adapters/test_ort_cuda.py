from types import SimpleNamespace

import pytest

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.worker.adapter import Unavailable
from onnx_matrix.worker.adapters import ort_cuda


@pytest.mark.parametrize(
    ("version", "provider", "preloads"),
    [
        ("1.20.1", "cuda", False),
        ("1.21.0", "cuda", True),
        ("1.27.0", "cuda", False),
        ("1.28.0", "cuda", True),
        ("1.28.0", "tensorrt", False),
    ],
)
def test_the_runtime_loads_its_own_libraries_where_it_can(tmp_path, version, provider, preloads):
    calls = []
    ort = SimpleNamespace(__version__=version, __file__=str(tmp_path / "onnxruntime/__init__.py"))
    ort.preload_dlls = lambda directory: calls.append(directory)
    ort_cuda.load_libraries(ort, provider == "tensorrt")
    assert bool(calls) == preloads
    script = runtimes.RUNTIMES["ort"].script(Cell("ort", version, cuda=True).with_options(provider=provider))
    assert ("preload_dlls" in script) == preloads


def test_a_provider_that_only_copied_took_no_node(tmp_path):
    (tmp_path / "profile").write_text(
        '{"name" :"a"b","args" : {"op_name" : "MemcpyToHost","provider" : "CUDAExecutionProvider"}},\n'
        '{"name" :"c","args" : {"op_name" : "Det","provider" : "CPUExecutionProvider"}}\n'
    )
    session = SimpleNamespace(
        get_providers=lambda: ["CUDAExecutionProvider"], end_profiling=lambda: tmp_path / "profile"
    )
    with pytest.raises(Unavailable, match="It ran on CPUExecutionProvider"):
        ort_cuda.require_nodes(SimpleNamespace(__version__="1.20.1"), session)
