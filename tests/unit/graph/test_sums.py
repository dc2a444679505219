import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from onnx_matrix.graph.sums import longest_sums


def sums_of(nodes, shape):
    signature = "g (float16[n] x, float16[7,300] fed, bool yes) => (float16[n] y, float16[n] z)"
    text = f'<ir_version: 9, opset_import: ["": 20]> {signature} {{ {nodes} z = Relu(x) }}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(shape, np.float16), "w"))
    return longest_sums(model)


@pytest.mark.parametrize(
    ("nodes", "shape", "terms"),
    [
        ("c = Conv(x, w) y = Relu(c)", (4, 16, 3, 3), 144),
        ("y = ConvTranspose(x, w)", (4, 16, 3, 3), 36),
        ("h = Cast<to = 10>(w) y = MatMul(x, h)", (2, 50, 6), 50),
        ("y = MatMul(fed, x)", (1,), 300),
        ("y = Gemm(x, w)", (50, 6), 50),
        ("y = Gemm<transB = 1>(x, w)", (50, 6), 6),
        ("y = com.microsoft.MatMulNBits<K = 512>(x, w, w)", (1,), 512),
        ("y = MatMul(x, x)", (1,), 0),
    ],
)
def test_only_the_output_behind_a_product_has_its_terms(nodes, shape, terms):
    assert sums_of(nodes, shape) == [terms, 0]
