"""In NVIDIA's images the TensorRT adapter calls libcudart itself. Here that is built on NVIDIA's header."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from onnx_matrix.packages.pypi import wheels
from onnx_matrix.requirements import Requirements

# The header holds each definition to the real signature and each constant to its real value.
LIBRARY = """
#include <stdlib.h>
#include <string.h>
#include <cuda_runtime_api.h>
#define STREAM ((cudaStream_t) 0x1234567890)
cudaError_t cudaGetDeviceCount(int *count) { *count = 1; return cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { *version = CUDART_VERSION; return cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int device) {
    *value = which == cudaDevAttrComputeCapabilityMajor && device == 0 ? 9 : 0;
    return cudaSuccess;
}
static void *last;
cudaError_t cudaMalloc(void **address, size_t size) {
    return size >> 32 ? cudaErrorMemoryAllocation : (last = *address = malloc(size), cudaSuccess);
}
cudaError_t cudaFree(void *address) { free(address); return cudaSuccess; }
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    if (kind != (to == last ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost)) return cudaErrorInvalidValue;
    memcpy(to, from, size);
    return cudaSuccess;
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { *stream = STREAM; return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return stream != STREAM; }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return stream != STREAM; }
"""
SCRIPT = """
import sys
import numpy as np
sys.modules["cuda"] = None
from onnx_matrix.worker.adapters import tensorrt_cuda as cuda
cuda.load()
cuda.require_device()
back = np.zeros(3, int)
with cuda.Device() as device:
    device.download(device.upload(np.array([4, 5, 6])), back)
    device.wait()
    try:
        device.allocate(1 << 32)
    except MemoryError:
        print(cuda.version(), cuda.compute_capability(), *back, "full")
"""


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("gcc"),
    reason="needs x86-64 Linux and gcc",
)
def test_memory_makes_the_round_trip(tmp_path):
    requirements = Requirements("", "nvidia-cuda-runtime", "13.0.96", also=("nvidia-cuda-crt==13.0.88",))
    headers = Path(wheels.install(requirements, wheels.Machine("x86_64"), print).path, "nvidia/cu13/include")
    (tmp_path / "cudart.c").write_text(LIBRARY)
    build = ["gcc", "-shared", "-fPIC", f"-I{headers}", "-o", "libcudart.so", "cudart.c"]
    subprocess.run(build, cwd=tmp_path, check=True)
    env = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == ["13.0", "9", "4", "5", "6", "full"], done.stderr
