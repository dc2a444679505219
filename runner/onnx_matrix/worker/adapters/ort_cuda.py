"""ONNX Runtime on a GPU: its libraries, TF32, and the guard against its silent fall back to the CPU."""

from __future__ import annotations

import ctypes
import glob
import importlib
import os
import re
import sys
from typing import Any

from .. import log
from ..adapter import Job, Unavailable
from .ort_names import release

_CUDA = "CUDAExecutionProvider"
_TENSORRT = "TensorrtExecutionProvider"
# Not nvblas, which takes over BLAS, nor TensorRT's resources, which are gigabytes that it opens itself.
_WANTED = (
    r"lib(cudart|nvJitLink|nvrtc|nvrtc-builtins|cublas|cublasLt|cufft|curand|cudnn\w*"
    r"|nvinfer|nvinfer_plugin|nvonnxparser)\.so"
)
_CAUSE = r"lib\S+\.so\S*: cannot open shared object file|CUDA failure \d+: [^;\n]*|LoadLibrary failed.*"
# The driver is too old for this CUDA, or the device is missing or taken.
_NO_DEVICE = r"CUDA failure (35|46|100|803|804): [^;\n]*"
_PROVIDER = r'"provider" ?: ?"(\w+)"'
_COPY = r'"op_name" ?: ?"Memcpy'
_RECORDS_ASSIGNMENT = (1, 24)
_COMPUTE_MAJOR = 75  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
_AMPERE = 8  # the first GPUs with TF32


def create_session(ort: Any, job: Job, options: Any, extra: dict[str, Any]) -> Any:
    """Open the model on the GPU. This runs in the job's own process, so its settings end with the job."""
    tf32 = job["options"].get("tf32") == "on"
    tensorrt = job["options"].get("provider") == "tensorrt"
    if tensorrt and options.optimized_model_filepath:
        raise Unavailable("no-such-option", "A graph that TensorRT has compiled cannot be saved.")
    # The libraries read this as they start. It is the only switch that TensorRT and old releases obey.
    os.environ.pop("NVIDIA_TF32_OVERRIDE", None)
    if not tf32:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    load_libraries(ort, tensorrt)
    _repeat_library_search()
    wanted = [_TENSORRT, _CUDA] if tensorrt else [_CUDA]
    if wanted[0] not in ort.get_available_providers():
        raise Unavailable("fell-back", f"This build of ONNX Runtime has no {wanted[0]}.")
    has_switch = release(ort.__version__) >= (1, 18)
    cuda = {"use_tf32": str(int(tf32))} if has_switch else {}
    providers = [(name, cuda if name == _CUDA else {}) for name in wanted]
    if job["kind"] != "timed":  # only the older side would pay for a profile, and a run has proved the nodes
        _record_placement(ort, job, options)
    try:
        session = ort.InferenceSession(job["model"], options, providers=providers, **extra)
    except RuntimeError as error:
        unusable = re.search(_NO_DEVICE, str(error))
        if unusable:  # some releases raise where others fall back
            raise Unavailable("gpu-failed", f"{unusable.group().strip()}.") from None
        raise
    active = session.get_providers()
    if active[: len(wanted)] != wanted:
        detail = f"Asked for {' and '.join(wanted)}, and ONNX Runtime fell back to {' and '.join(active)}"
        raise Unavailable("fell-back", f"{detail}{_cause_of_fallback(job)}.")
    if tf32 and _compute_capability() < _AMPERE:
        raise Unavailable("no-such-option", "tf32=on needs an Ampere GPU or a later one.")
    return session


def _compute_capability() -> int:
    """Return the major number of device 0, asked of a driver that the runtime has started."""
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    device, major = ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), 0)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_MAJOR, device)
    return major.value


def _record_placement(ort: Any, job: Job, options: Any) -> None:
    """Have the session note each node's provider. Before 1.24 only a profile tells."""
    if release(ort.__version__) >= _RECORDS_ASSIGNMENT:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    else:
        os.makedirs(job["files"], exist_ok=True)
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(job["files"], "profile")


def require_nodes(ort: Any, session: Any) -> None:
    """Raise `Unavailable` if the first provider took no node. Called once, after the session's first run.

    `get_providers` lists what was registered, not what ran (github.com/microsoft/onnxruntime/issues/29913).
    """
    wanted = session.get_providers()[0]
    used = _providers_used(ort, session)
    if wanted not in used:
        where = f"It ran on {' and '.join(sorted(used))}." if used else "None was left after optimisation."
        raise Unavailable("fell-back", f"{wanted} took no node of this model. {where}")


def _providers_used(ort: Any, session: Any) -> set[str]:
    if release(ort.__version__) >= _RECORDS_ASSIGNMENT:
        return {part.ep_name for part in session.get_provider_graph_assignment_info()}
    # Not parsed as JSON: the runtime writes the names of nodes into it unescaped.
    with open(session.end_profiling(), errors="replace") as profile:
        # A copy to or from the device is a node too, and is none of the model's work.
        events = [line for line in profile if not re.search(_COPY, line)]
    return set(re.findall(_PROVIDER, "".join(events)))


def load_libraries(ort: Any, tensorrt: bool) -> None:
    """Load NVIDIA's libraries from their wheels, where the loader does not look.

    A library that is already loaded is found by name.
    """
    # preload_dlls begins in 1.21, knows nothing of TensorRT, and in 1.27 looks where CUDA 13 is not.
    numbers = release(ort.__version__)
    if numbers >= (1, 21) and numbers != (1, 27) and not tensorrt:
        ort.preload_dlls(directory="")
    else:
        _load_from_wheels(os.path.dirname(os.path.dirname(ort.__file__)), tensorrt)


def _load_from_wheels(site: str, tensorrt: bool) -> None:
    patterns = ["nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64"]
    if tensorrt:
        patterns.append("tensorrt_libs")
    folders = []
    for pattern in patterns:
        folders += glob.glob(os.path.join(glob.escape(site), pattern))
    if sys.platform == "win32":
        os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", "")])
        for folder in folders:
            os.add_dll_directory(folder)
        return
    waiting = []
    for folder in sorted(folders):
        waiting += [
            os.path.join(folder, name) for name in sorted(os.listdir(folder)) if re.match(_WANTED, name)
        ]
    while waiting:  # they need each other, in an order that differs between releases
        failed = [path for path in waiting if not _try_to_load(path)]
        if failed == waiting:
            break
        waiting = failed


def _repeat_library_search() -> None:
    """Make an old wheel look for the libraries again. It looked on import, and noted that there were none."""
    preload = sys.modules.get("onnxruntime.capi._ld_preload")
    if preload:
        os.environ.pop("ORT_CUDA_UNAVAILABLE", None)
        os.environ.pop("ORT_TENSORRT_UNAVAILABLE", None)
        importlib.reload(preload)


def _try_to_load(path: str) -> bool:
    try:
        ctypes.CDLL(path)
    except OSError:
        return False
    return True


def _cause_of_fallback(job: Job) -> str:
    """Return why the runtime fell back, as a clause or nothing. It raises no error, and only prints why."""
    sys.stdout.flush()
    cause = re.search(_CAUSE, log.read(job))
    return f": {cause.group().strip()}" if cause else ""
