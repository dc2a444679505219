"""A script that prints what the NVIDIA driver says of the first GPU; `gpu.probe` runs it."""

import ctypes
import json
import os
from typing import Any

_COMPUTE_MAJOR = 75
_COMPUTE_MINOR = 76
_STUB_LIBRARY = 34


class _DriverError(Exception):
    pass


def _library(windows: str, linux: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(windows if os.name == "nt" else linux)
    except OSError:
        return None


def _call(cuda: ctypes.CDLL, function: str, *arguments: Any) -> None:
    if code := getattr(cuda, function)(*arguments):
        if code == _STUB_LIBRARY:  # which cannot even name its error
            raise _DriverError("CUDA_ERROR_STUB_LIBRARY")
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(code, ctypes.byref(name))
        raise _DriverError(name.value.decode() if name.value else f"CUDA error {code}")


def _number(cuda: ctypes.CDLL, function: str, *arguments: int) -> int:
    value = ctypes.c_int()
    _call(cuda, function, ctypes.byref(value), *arguments)
    return value.value


def _driver_release() -> str:
    nvml = _library("nvml.dll", "libnvidia-ml.so.1")
    text = ctypes.create_string_buffer(96)
    if nvml and nvml.nvmlInit_v2() == 0:
        nvml.nvmlSystemGetDriverVersion(text, len(text))
    return text.value.decode()


def _facts(cuda: ctypes.CDLL) -> dict[str, str]:
    _call(cuda, "cuInit", 0)
    if not _number(cuda, "cuDeviceGetCount"):
        raise _DriverError("CUDA_ERROR_NO_DEVICE")
    device = _number(cuda, "cuDeviceGet", 0)
    name = ctypes.create_string_buffer(256)
    _call(cuda, "cuDeviceGetName", name, len(name), device)
    major = _number(cuda, "cuDeviceGetAttribute", _COMPUTE_MAJOR, device)
    minor = _number(cuda, "cuDeviceGetAttribute", _COMPUTE_MINOR, device)
    newest = _number(cuda, "cuDriverGetVersion")
    return {
        "gpu": f"{name.value.decode(errors='replace')} (compute {major}.{minor})",
        "driver": f"{_driver_release() or 'unknown'} (CUDA {newest // 1000}.{newest % 1000 // 10})",
    }


def _answer() -> dict[str, object]:
    cuda = _library("nvcuda.dll", "libcuda.so.1")
    try:
        return {"facts": _facts(cuda)} if cuda else {"error": None}
    except _DriverError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    print(json.dumps(_answer()))
