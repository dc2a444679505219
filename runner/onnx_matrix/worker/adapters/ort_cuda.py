"""ONNX Runtime on a GPU: its libraries, TF32, and the guard against its silent fall back to the CPU."""

from __future__ import annotations

import ctypes
import glob
import importlib
import os
import re
import sys
from typing import Any

from ..adapter import Message, Unavailable

_CUDA, _TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
# Not nvblas, which takes over BLAS, nor TensorRT's resources, which are gigabytes that it opens itself.
_WANTED = re.compile(
    r"lib(cudart|nvJitLink|nvrtc|nvrtc-builtins|cublas|cublasLt|cufft|curand|cudnn\w*"
    r"|nvinfer|nvinfer_plugin|nvonnxparser)\.so"
)
_CAUSE = re.compile(
    r"lib\S+\.so\S*: cannot open shared object file|CUDA failure \d+: [^;\n]*|LoadLibrary failed.*"
)
# The driver is too old for this CUDA, or the device is missing or taken.
_NO_DEVICE = re.compile(r"CUDA failure (35|46|100|803|804): [^;\n]*")


def session(ort: Any, job: Message, options: Any, extra: Message) -> Any:
    """Called in the job's own process, so its settings end with the job."""
    tf32, tensorrt = job["options"].get("tf32") == "on", job["options"].get("provider") == "tensorrt"
    if tensorrt and options.optimized_model_filepath:
        raise Unavailable("no-such-option", "A graph that TensorRT has compiled cannot be saved.")
    # The libraries read this as they start. It is the only switch that TensorRT and old releases obey.
    os.environ.pop("NVIDIA_TF32_OVERRIDE", None)
    if not tf32:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    load_libraries(os.path.dirname(os.path.dirname(ort.__file__)), tensorrt)
    _look_again()
    wanted = [_TENSORRT, _CUDA] if tensorrt else [_CUDA]
    if wanted[0] not in ort.get_available_providers():
        raise Unavailable("fell-back", f"This build of ONNX Runtime has no {wanted[0]}.")
    has_switch = tuple(map(int, re.findall(r"\d+", ort.__version__)[:2])) >= (1, 18)
    cuda = {"use_tf32": str(int(tf32))} if has_switch else {}
    providers = [(name, cuda if name == _CUDA else {}) for name in wanted]
    try:
        made = ort.InferenceSession(job["model"], options, providers=providers, **extra)
    except RuntimeError as error:
        unusable = _NO_DEVICE.search(str(error))
        if unusable:  # some releases raise where others fall back
            raise Unavailable("gpu-failed", f"{unusable.group().strip()}.") from None
        raise
    active = made.get_providers()
    if active[: len(wanted)] != wanted:
        detail = f"Asked for {' and '.join(wanted)}, and ONNX Runtime fell back to {' and '.join(active)}"
        raise Unavailable("fell-back", f"{detail}{_cause(job)}.")
    return made


def load_libraries(site: str, tensorrt: bool) -> None:
    """NVIDIA's wheels lie where the loader does not look. A library that is loaded is found by name."""
    patterns = ["nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64"] + ["tensorrt_libs"] * tensorrt
    folders = [path for pattern in patterns for path in glob.glob(os.path.join(glob.escape(site), pattern))]
    if sys.platform == "win32":
        os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", "")])
        for folder in folders:
            os.add_dll_directory(folder)
        return
    waiting = [
        os.path.join(folder, name)
        for folder in sorted(folders)
        for name in sorted(os.listdir(folder))
        if _WANTED.match(name)
    ]
    while waiting:  # they need each other, in an order that differs between releases
        failed = [path for path in waiting if not _loads(path)]
        if failed == waiting:
            break
        waiting = failed


def _look_again() -> None:
    """Old wheels look for the libraries once, on import, and note in a variable that there were none."""
    preload = sys.modules.get("onnxruntime.capi._ld_preload")
    if preload:
        os.environ.pop("ORT_CUDA_UNAVAILABLE", None)
        os.environ.pop("ORT_TENSORRT_UNAVAILABLE", None)
        importlib.reload(preload)


def _loads(path: str) -> bool:
    try:
        ctypes.CDLL(path)
    except OSError:
        return False
    return True


def _cause(job: Message) -> str:
    """The runtime raises nothing; it only prints why."""
    sys.stdout.flush()
    with open(os.path.join(job["scratch"], "job.log"), errors="replace") as log:
        found = _CAUSE.search(log.read())
    return f": {found.group().strip()}" if found else ""
