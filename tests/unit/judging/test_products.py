import ml_dtypes
import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.judging.products import ProductCheck
from support.verdicts import normal, status

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(2, 5, 128)
WEIGHTS = normal(128, 512, seed=1) / 11
BIAS = normal(512, seed=2) / 10


def in_int8(x, block, rounding=np.rint):
    blocks = x.reshape(-1, block)
    steps = np.abs(blocks).max(axis=1, keepdims=True) / 127
    return (rounding(blocks / steps) * steps).reshape(x.shape)


def judged(got, x=X, block=32, to_bfloat16=False):
    """Return the status of a kernel's result, and whether a rounding of its own could explain it."""
    blobs = storage.cached_blobs()
    check = ProductCheck(arrays.store(x, blobs), block, to_bfloat16, blobs)
    products = arrays.load_tensor(check.rows(), blobs) @ WEIGHTS + BIAS
    legal = check.nearest(arrays.store(got, blobs), arrays.store(products, blobs))
    return status(got, arrays.load_tensor(legal.value, blobs)), legal.may_round_otherwise


@pytest.mark.parametrize("operand", [X, in_int8(X, 32)], ids=["exact", "rounded"])
def test_either_choice_passes_and_a_fault_smaller_than_the_rounding_does_not(operand):
    assert judged(operand @ WEIGHTS + BIAS)[0] == "pass"
    assert judged(operand @ WEIGHTS + BIAS * np.float32(0.99))[0] == "mismatch"


def test_rounding_is_a_fault_where_the_model_allows_none():
    assert judged(in_int8(X, 32) @ WEIGHTS + BIAS, block=0) == ("mismatch", False)


def test_bfloat16_passes_where_it_is_allowed_and_a_fault_within_its_limit_does_not():
    narrowed = X.astype(ml_dtypes.bfloat16).astype(np.float32) @ WEIGHTS + BIAS
    assert judged(narrowed, block=0, to_bfloat16=True)[0] == "pass"
    assert judged(narrowed, block=0)[0] == "mismatch"
    assert judged(narrowed * np.float32(1.03), block=0, to_bfloat16=True) == ("mismatch", False)


def test_a_tie_may_fall_either_way():
    x = X.copy()
    x[0, 0, :3] = 127, 2.5, -4.5
    away_from_zero = in_int8(x, 32, lambda steps: np.trunc(steps + np.copysign(np.float32(0.5), steps)))
    assert status(away_from_zero @ WEIGHTS, in_int8(x, 32) @ WEIGHTS) == "mismatch"
    assert judged(away_from_zero @ WEIGHTS + BIAS, x)[0] == "pass"


def test_one_scale_for_a_whole_row_is_neither_cleared_nor_blamed():
    assert judged(in_int8(X, 128) @ WEIGHTS + BIAS) == ("mismatch", True)


def test_a_kernel_that_rounds_in_blocks_is_blamed_for_less_than_an_unknown_one():
    assert judged(in_int8(X, 32) @ WEIGHTS + BIAS * np.float32(0.9)) == ("mismatch", False)
    assert judged(X @ WEIGHTS + BIAS * np.float32(0.9)) == ("mismatch", True)
    assert judged(X @ WEIGHTS) == ("mismatch", False)


@pytest.mark.parametrize("x", [0 * X, X[:, :0]], ids=["zeros", "empty"])
def test_an_operand_with_nothing_to_round(x):
    assert judged(x @ WEIGHTS + BIAS, x)[0] == "pass"


def test_another_shape_or_a_nan_is_blamed():
    right = X @ WEIGHTS + BIAS
    assert judged(right[0]) == ("mismatch", False)
    assert judged(np.where(right > 2, np.float32("nan"), right)) == ("mismatch", False)
