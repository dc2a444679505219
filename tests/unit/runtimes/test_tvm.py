import pytest

from onnx_matrix import runtimes
from onnx_matrix.cell import Build, Cell


@pytest.mark.parametrize(
    ("cell", "pins"),
    [
        (Cell("tvm", "0.25.0.post1"), ["apache-tvm-ffi==0.1.12"]),
        (
            Cell("tvm", "w", build=Build("w", wheel="a/apache_tvm-0.25.0-py3-none-any.whl")),
            ["apache-tvm-ffi==0.1.12"],
        ),
        (Cell("tvm", "w", build=Build("w", wheel="a/apache_tvm-0.25.dev9-py3-none-any.whl")), []),
        (Cell("tvm", "0.99.0"), []),
    ],
)
def test_ffi_is_pinned_only_for_known_tvm_releases(cell, pins):
    assert [name for name in runtimes.requirements_of(cell).also if "ffi" in name] == pins
