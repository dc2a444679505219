"""Each pair has values for which the specification settles a result, and others for which it does not."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from onnx_matrix.generator import Support
from onnx_matrix.generator.builder import Builder
from onnx_matrix.generator.tensor import Rejected

LOWEST = -(2**31)
IMAGE = np.ones((1, 1, 2))
PAIRS = {
    "sum-overflows": ("Add", "int32", [[2**31 - 2], [1]], [[2**31 - 1], [1]], {}),
    "wide-sum-overflows": ("Add", "int64", [[2**61], [2**61]], [[2**62], [2**62]], {}),
    "partial-sum-overflows": ("ReduceSum", "int32", [[2**29, 2**29, -5]], [[2**30, 2**30, -5]], {}),
    "unsigned-difference": ("Sub", "uint64", [[2**60], [2**60]], [[2**60], [2**60 + 1]], {}),
    "negated-lowest": ("Neg", "int32", [[LOWEST + 1]], [[LOWEST]], {}),
    "zero-divisor": ("Div", "float32", [[1], [2]], [[1], [0]], {}),
    "quotient-overflows": ("Mod", "int32", [[LOWEST], [-2]], [[LOWEST], [-1]], {}),
    "fractional-power": ("Pow", "int32", [[2], [1]], [[2], [-1]], {}),
    "whole-width-shift": ("BitShift", "uint8", [[1], [7]], [[1], [8]], {"direction": "LEFT"}),
    "cast-out-of-range": ("Cast", "float32", [[127.5 - 1]], [[128]], {"to": TensorProto.INT8}),
    "nan-as-truth": ("Cast", "float32", [[0.5]], [[math.nan]], {"to": TensorProto.BOOL}),
    "nan-in-maximum": ("Max", "float32", [[-math.inf], [1]], [[math.nan], [1]], {}),
    "outside-the-domain": ("Sqrt", "float32", [[0]], [[-1]], {}),
    "float-overflows": ("Exp", "float16", [[11]], [[12]], {}),
    "square-overflows": ("ReduceL2", "float32", [[1e10]], [[1e30]], {}),
    "partial-product-overflows": ("ReduceProd", "float16", [[99, 99, 0]], [[99, 99, 99, 0]], {}),
    "partial-product-underflows": ("ReduceProd", "float16", [[0.01, 99]], [[0.001, 0.001, 99, 99]], {}),
    "group-of-one": ("InstanceNormalization", "float32", [[[[1, 3]]], [1], [0]], [[[[3]]], [1], [0]], {}),
    "near-equal-group": ("LayerNormalization", "float32", [[1, 2], [1, 1]], [[1.2, 1.22], [1, 1]], {}),
    "large-angle": ("Sin", "float32", [[90]], [[1e10]], {}),
    "mean-of-nothing": ("ReduceMean", "float32", [[1]], [[]], {}),
    "running-sum": ("LRN", "float32", [[[[[8]], [[1]]]]], [[[[[200]], [[1]]]]], {"size": 1}),
    "window-too-large": ("Conv", "float32", [IMAGE, IMAGE], [IMAGE, np.ones((1, 1, 3))], {}),
    "window-starts-in-padding": (
        "MaxPool",
        "float32",
        [np.ones((1, 1, 4))],
        [np.ones((1, 1, 3))],
        {"kernel_shape": [2], "strides": [2], "pads": [1, 1], "ceil_mode": 1},
    ),
}


def add_node(operator, dtype, operands, attributes, opset=21):
    graph = Builder("test", Support(), opset)
    return graph.node(operator, *(graph.input(values, dtype) for values in operands), **attributes)


@pytest.mark.parametrize("name", PAIRS)
def test_only_what_the_specification_settles_is_built(name):
    operator, dtype, settled, unsettled, attributes = PAIRS[name]
    add_node(operator, dtype, settled, attributes)
    with pytest.raises(Rejected):
        add_node(operator, dtype, unsettled, attributes)


def test_the_maximum_of_an_empty_set_needs_the_opset_that_defines_it():
    assert add_node("ReduceMax", "float32", [[]], {}, opset=20).array.tolist() == [-math.inf]
    with pytest.raises(Rejected):
        add_node("ReduceMax", "float32", [[]], {}, opset=18)


def test_float64_is_not_normalised_by_way_of_float32():
    operands = [[1, 2], [1, 1]]
    add_node("RMSNormalization", "float32", operands, {}, opset=23)
    with pytest.raises(Rejected):
        add_node("RMSNormalization", "float64", operands, {}, opset=23)


def test_an_integer_power_stays_within_a_float_exponents_digits():
    graph = Builder("test", Support(), 21)
    exponent = graph.constant(2, "float32")
    assert graph.node("Pow", graph.input(1000, "int64"), exponent).array == 10**6
    with pytest.raises(Rejected):
        graph.node("Pow", graph.input(2**20 + 1, "int64"), exponent)
