import pytest

from onnx_matrix.reports.messages import plain_message


@pytest.mark.parametrize(
    ("message", "plain"),
    [
        (
            "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running Add "
            "node. Name:'/layer.0/Add' Status Message: /onnxruntime_src/onnxruntime/core/providers/cpu/math/"
            "element_wise_ops.h:540 void onnxruntime::BroadcastIterator::Init(ptrdiff_t, ptrdiff_t) "
            "axis == 1 was false. Cannot broadcast (4 by 5)",
            "Add node '/layer.0/Add': axis == 1 was false. Cannot broadcast (4 by 5)",
        ),
        (
            "[ONNXRuntimeError] : 1 : FAIL : Load model from the model failed:/onnxruntime_src/onnxruntime/"
            "core/graph/model.cc:146 onnxruntime::Model::Model(onnx::ModelProto&&, const PathString&) "
            "Unsupported model IR version: 10",
            "Unsupported model IR version: 10",
        ),
        (
            "/src/core/tensor.h:208 const T* onnxruntime::Tensor::Data() const [with T = float] "
            "utils::IsPrimitiveDataType<T>(dtype_) was false.",
            "utils::IsPrimitiveDataType<T>(dtype_) was false.",
        ),
        (
            r"D:\a\_work\1\s\onnxruntime\core\graph\model.cc:180 onnxruntime::Model::Model Unsupported IR",
            "Unsupported IR",
        ),
        (
            "/src/a.cc:9 onnxruntime::Run(int)::<lambda(std::vector<long>&)> It went wrong",
            "It went wrong",
        ),
        ("/src/graph.cc:12 The input f(x) is missing", "The input f(x) is missing"),
        ("\x1b[1;31m2026-01-02 11:53:17.27 [E:onnxruntime:, a.cc:516 Execute] Boom\x1b[m", "Boom"),
        ("In test_data_set_1: Died of SIGSEGV.", "In test_data_set_1: Died of SIGSEGV."),
    ],
)
def test_source_paths_and_signatures_are_trimmed_from_a_runtimes_message(message, plain):
    assert plain_message(message) == plain
