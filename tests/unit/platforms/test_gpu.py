"""The probe, against a stand-in for the driver's library."""

import sys

import pytest

from onnx_matrix import scope
from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import gpu
from support.native_code import library

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds a Linux library")

DRIVER = """
#include <string.h>
int cuInit(int flags) { %s; }
int cuGetErrorName(int code, const char **name) {
  *name = code == 100 ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"; return 0;
}
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 7; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Some GPU"); return device != 7; }
int cuDeviceGetAttribute(int *value, int key, int device) { *value = key == 75 ? 8 : 6; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "550.54.15"); return 0; }
"""


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(on_init):
        (tmp_path / "libnvidia-ml.so.1").symlink_to(library(tmp_path / "libcuda.so.1", DRIVER % on_init))
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
        scope.forget()

    yield install
    scope.forget()


def test_the_gpu_and_its_driver_are_named(driver):
    driver("return 0")
    assert gpu.probe() == {"gpu": "Some GPU (compute 8.6)", "driver": "550.54.15 (CUDA 12.4)"}


@pytest.mark.parametrize(
    ("on_init", "reason"),
    [
        ("return 100", "no-gpu"),
        ("return 34", "no-gpu"),
        ("return 803", "gpu-failed"),
        ("__builtin_trap()", "gpu-failed"),
    ],
)
def test_only_absent_hardware_has_the_reason_that_optional_excuses(driver, on_init, reason):
    driver(on_init)
    with pytest.raises(Unavailable) as caught:
        gpu.probe()
    assert caught.value.reason == reason
