import pytest

from onnx_matrix.worker.adapters import ort
from onnx_matrix.worker.adapters.refusals import says_it_lacks


@pytest.mark.parametrize(
    "message",
    [
        "Batchwise recurrent operations (layout == 1) are not supported.",
        "'Cubic' mode only supports: * 2-D inputs",
        "Only block sizes 16, 32, 64, 128, 256 are supported for dequantization, got: 512",
        "GRU operator does not support double yet",
        "Packed KV not implemented for CPU",
        "Unsupported pooling size.",
        "Axis > 1 isn't supported",
    ],
)
def test_a_refusal_is_known_by_its_words(message):
    assert says_it_lacks(message)


@pytest.mark.parametrize(
    "message",
    [
        "IsBQuantParamSupported(b_offset->Shape()) was false. MatmulInteger : B zero point is not valid",
        "running Add node. Name:'an unsupported layer' Status Message: Attempting to broadcast",
        "Node (/unsupported/Add) Op (Add) [ShapeInferenceError] Incompatible dimensions",
        "Missing Input: 'unsupported'",
        "eigen/unsupported/Eigen/CXX11/src/Tensor/TensorMap.h:78: index out of range",
        "Node:/head/unsupported/Gather Output:y [ShapeInferenceError] Can't merge shape info",
        "Range: the computed number of elements exceeds the supported range.",
        "unsupported operand type(s) for +: 'int' and 'NoneType'",
        "CUDA failure 801: operation not supported",
    ],
)
def test_a_name_or_another_complaint_is_no_refusal(message):
    assert not says_it_lacks(message)


def test_a_node_that_no_provider_takes_is_a_refusal_beside_a_gpu_too():
    message = "!node_provider_type.empty() was false. Provider type for Abs node with name '' is not set."
    assert ort._is_refusal(RuntimeError(message), {"model": "/cases/model.onnx"})
