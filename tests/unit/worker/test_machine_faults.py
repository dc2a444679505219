import pytest

from onnx_matrix.worker import machine_faults

NO_CUDNN = "9 : NOT_IMPLEMENTED : Conv node. cuDNN is unavailable or disabled for CUDA Execution Provider: x"
ABORTED = "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so}\nInvalid handle."


@pytest.mark.parametrize(
    ("state", "detail", "log", "reason"),
    [
        ("unsupported", NO_CUDNN, "", "no-library"),
        ("unsupported", "NOT_IMPLEMENTED : cuFFT is not available. Install cuFFT", "", "no-library"),
        ("error", "TensorRT: Unable to load library: libnvinfer_builder_resource.so.10", "", "no-library"),
        ("crash", "Died of SIGABRT.", ABORTED, "no-library"),
        ("crash", "Died of SIGABRT.", "Could not load library cudnn_cnn_infer64_8.dll.", "no-library"),
        ("crash", "Died of SIGABRT.", "LLVM ERROR: IO failure: No space left on device", "disk-full"),
        ("error", "Compilation error: ld: Disk quota exceeded", "", "disk-full"),
        ("unsupported", "NOT_IMPLEMENTED : Could not find an implementation for Relu", NO_CUDNN, None),
        ("error", "CUDNN failure 9: CUDNN_STATUS_NOT_SUPPORTED", "", None),
        ("crash", "Died of SIGSEGV.", "", None),
        ("ok", "", "No space left on device", None),
    ],
)
def test_only_the_machines_faults_are_taken_from_the_runtime(tmp_path, state, detail, log, reason):
    job = {"kind": "run", "scratch": str(tmp_path)}
    ending = machine_faults.find(job, {"state": state, "detail": detail}, log)
    assert (ending and ending["reason"]) == reason
    assert list(tmp_path.iterdir()) == []
