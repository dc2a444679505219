import ml_dtypes
import numpy as np
import pytest

from onnx_matrix.worker.adapters.reference_ops import quantised
from support.reference_nodes import MICROSOFT, assert_close, floats, run_node

SCALES = floats(5, 3) / 100


def codes(bits, *shape):
    return np.random.default_rng(0).integers(0, 2**bits, shape)


def packed(numbers, bits):
    """Pack each row from the lowest bit on, and fill its last byte with zeros."""
    digits = (numbers[..., None] >> np.arange(bits)) & 1
    return np.packbits(digits.reshape(*numbers.shape[:-1], -1), axis=-1, bitorder="little")


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("form", ["default", "packed", "floats"])
def test_a_product_whose_last_block_is_not_full(bits, form, monkeypatch):
    monkeypatch.setattr(quantised, "_WEIGHTS_AT_ONCE", 80)
    a, bias, steps, zeros = floats(2, 1, 40), floats(5), codes(bits, 5, 3, 16), codes(bits, 5, 3)
    given = {"default": None, "packed": packed(zeros, bits), "floats": np.float32(zeros)}[form]
    if form == "default":
        zeros[:] = 2 ** (bits - 1)
    weights = ((steps - zeros[..., None]) * SCALES[..., None]).reshape(5, 48)[:, :40]
    inputs = [a, packed(steps, bits), SCALES, given, None, bias]
    got = run_node("MatMulNBits", inputs, MICROSOFT, K=40, N=5, bits=bits, block_size=16)
    assert_close(got, a @ weights.T + bias)


def test_rows_of_a_table_in_blocks():
    steps, zeros, indices = codes(4, 5, 48), codes(4, 5, 3), np.int64([[4, -5]])
    scales = SCALES.repeat(16, axis=1)
    inputs = [packed(steps, 4), indices, SCALES, packed(zeros, 4)]
    got = run_node("GatherBlockQuantized", inputs, MICROSOFT, block_size=16)
    assert_close(got, ((steps - zeros.repeat(16, axis=1)) * scales)[indices])
    inputs = [(steps - 8).astype(ml_dtypes.int4), indices, SCALES]
    assert_close(
        run_node("GatherBlockQuantized", inputs, MICROSOFT, block_size=16), ((steps - 8) * scales)[indices]
    )


def test_sixteen_bits_round_to_even_and_saturate():
    x = np.float32([[0.25, 0.75, -9], [3, 5, 1e6]])
    parameters = [np.float32([0.5, 2]), np.uint16([10, 300])]
    steps = run_node("QuantizeLinear", [x, *parameters], MICROSOFT, axis=0)
    assert_close(steps, [[10, 12, 0], [302, 302, 65535]], np.uint16)
    assert_close(
        run_node("DequantizeLinear", [steps, *parameters], MICROSOFT, axis=0), [[0, 1, -5], [4, 4, 130470]]
    )
