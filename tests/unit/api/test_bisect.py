import pytest

from onnx_matrix.api.bisect import _one_series
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import syntax


def test_an_end_that_is_a_cell_says_where_to_search():
    plain, arm, tvm = map(syntax.parse, ("ort@1.14.1", "ort@1.15.0/arm64", "tvm@0.26.0"))
    assert _one_series((), [plain, arm], None) == [arm]
    assert _one_series((), [tvm], None) == [tvm]
    assert _one_series((arm,), [plain], None) == [arm]
    for end in (arm, tvm):
        with pytest.raises(UsageError, match="one runtime on one platform"):
            _one_series((plain,), [end], None)
