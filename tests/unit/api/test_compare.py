import numpy as np
import pytest

import onnx_matrix
from onnx_matrix import Options
from onnx_matrix.errors import UsageError
from support.verdicts import normal

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(4, 50)


def test_compare_takes_arrays_or_mappings():
    assert onnx_matrix.compare(X, X).identical
    assert onnx_matrix.compare({"a": X + 0.1}, {"a": X}).status == "mismatch"
    assert onnx_matrix.compare({"a": X + 0.1}, {"a": X}, Options(atol=0.2)).status == "pass"
    assert onnx_matrix.compare({}, {}).status == "inconclusive"


@pytest.mark.parametrize(
    ("value", "options"), [(None, {}), (X, {"ignore": ["outptu"]}), (X, {"mask": "m"}), (X, {"atol": np.nan})]
)
def test_compare_refuses(value, options):
    with pytest.raises(UsageError):
        onnx_matrix.compare(value, value, Options(**options))
