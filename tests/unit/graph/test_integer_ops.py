import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from onnx_matrix.graph.integer_ops import in_floats

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.integers(0, 255, (1, 2, 4, 4), np.uint8)
KERNEL = RANDOM.integers(-127, 127, (3, 2, 2, 2), np.int8)
ROWS = RANDOM.integers(0, 255, (4, 5), np.uint8)
COLUMNS = RANDOM.integers(-127, 127, (5, 3), np.int8)
SCALE = np.float32(0.0173)
SCALES = np.float32([0.011, 0.007, 0.003])
ZERO = np.uint8(120)
ZEROS = np.int8([0, 3, -2])
BIAS = np.int32([900, -40, 7])


def evaluate(op, operands, spelled_out=True, **attributes):
    feeds = {f"in{number}": np.asarray(operand) for number, operand in enumerate(operands)}
    nodes = [helper.make_node(op, list(feeds), ["y"], **attributes)]
    ports = [helper.make_empty_tensor_value_info(name) for name in (*feeds, "y")]
    graph = helper.make_graph(in_floats(nodes) if spelled_out else nodes, "g", ports[:-1], ports[-1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])
    return ReferenceEvaluator(model).run(None, feeds)[0]


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("MatMulInteger", [ROWS, COLUMNS, ZERO, ZEROS]),
        ("ConvInteger", [IMAGE, KERNEL, ZERO, np.int8(3)]),
        ("QLinearMatMul", [ROWS, SCALE, ZERO, COLUMNS, SCALES[0], ZEROS[1], SCALE * 3, ZERO]),
        ("QLinearConv", [IMAGE, SCALE, ZERO, KERNEL, SCALES, ZEROS, SCALE * 3, ZERO, BIAS]),
    ],
)
def test_a_standard_operator_keeps_its_result(op, operands):
    np.testing.assert_array_equal(evaluate(op, operands), evaluate(op, operands, False), strict=True)


def test_a_gemm_scales_its_bias_with_its_product():
    operands = [ROWS.T, SCALE, ZERO, COLUMNS.T, SCALES, ZEROS, BIAS]
    got = evaluate("QGemm", operands, domain="com.microsoft", alpha=0.5, transA=1, transB=1)
    sums = (ROWS.astype(int) - ZERO) @ (COLUMNS.astype(int) - ZEROS) + BIAS
    np.testing.assert_allclose(got, 0.5 * SCALE * SCALES * sums, atol=1e-5)


def test_a_dynamic_product_rounds_its_data():
    data = np.float32([[0, 255, 7.4, 9.6, 1]])
    got = evaluate("DynamicQuantizeMatMul", [data, COLUMNS, SCALES, ZEROS, SCALES], domain="com.microsoft")
    np.testing.assert_allclose(got, (np.rint(data) @ (COLUMNS.astype(int) - ZEROS) + 1) * SCALES, atol=1e-4)


def test_channels_last_is_left_as_it_is():
    node = helper.make_node("QLinearGlobalAveragePool", list("xszsz"), ["y"], channels_last=1)
    assert in_floats([node]) == [node]
