"""A cell's threads, memory options and config entries, as options of an ONNX Runtime session.

ONNX Runtime ignores a config entry whose key or value it does not know, so entries are checked here.
"""

from __future__ import annotations

import glob
import mmap
import os
import re
import sys
from typing import Any

from ..adapter import Job, Unavailable

_PREFIX = "config."
# From onnxruntime_session_options_config_keys.h. The runtime compares the values of these with "0" or "1".
_SWITCHES = frozenset(
    [
        "ep.context_enable",
        "mlas.disable_kleidiai",
        "mlas.enable_gemm_fastmath_arm64_bfloat16",
        "mlas.use_lut_gemm",
        "optimization.enable_cast_chain_elimination",
        "optimization.enable_gelu_approximation",
        "session.allow_released_opsets_only",
        "session.debug_layout_transformation",
        "session.disable_aot_function_inlining",
        "session.disable_cpu_ep_fallback",
        "session.disable_double_qdq_remover",
        "session.disable_model_compile",
        "session.disable_prepacking",
        "session.disable_qdq_constant_folding",
        "session.disable_quant_qdq",
        "session.enable_dq_matmulnbits_fusion",
        "session.enable_quant_qdq_cleanup",
        "session.force_spinning_stop",
        "session.inter_op.allow_spinning",
        "session.intra_op.allow_spinning",
        "session.qdqisint8allowed",
        "session.save_external_prepacked_constant_initializers",
        "session.set_denormal_as_zero",
        "session.strict_shape_type_inference",
        "session.use_device_allocator_for_initializers",
        "session.use_env_allocators",
        "session.use_memory_mapped_ort_model",
        "session.use_ort_model_bytes_directly",
        "session.use_ort_model_bytes_for_initializers",
        "session.x64quantprecision",
    ]
)
_KNOWN = _SWITCHES.union(
    [
        "optimization.disable_specified_optimizers",
        "optimization.minimal_build_optimizations",
        "session.dynamic_block_base",
        "session.graph_optimizations_loop_level",
        "session.intra_op_thread_affinities",
        "session.load_model_format",
        "session.model_external_initializers_file_folder_path",
        "session.qdq_matmulnbits_accuracy_level",
        "session.qdq_matmulnbits_block_size",
        "session.save_model_format",
    ]
)
# A cell that set one of these would not be what its options say.
_OPTION_FOR = {
    "session.enable_cpu_mem_arena": "arena",
    "session.enable_mem_pattern": "mem_pattern",
    "session.execution_mode": "execution_mode",
    "session.graph_optimization_level": "opt",
    "session.intra_op_num_threads": "threads",
}
# A provider's option, whose key is put together as the runtime runs.
_OF_A_PROVIDER = re.compile(r"ep\.\w+\..+")
# A compiler may keep only this much of a longer key in one piece.
_WHOLE_BYTES = 32


def apply(job: Job, options: Any, ort: Any) -> None:
    """Set what the cell asks for on a `SessionOptions`."""
    asked = job["options"]
    options.intra_op_num_threads = int(asked.get("threads", 1))
    if asked.get("mem_pattern") == "off":
        options.enable_mem_pattern = False
    if asked.get("arena") == "off":
        options.enable_cpu_mem_arena = False
    if asked.get("execution_mode") == "parallel":
        options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    for key, value in _entries(job).items():
        try:
            options.add_session_config_entry(key, value)
        except RuntimeError as error:  # too long
            raise Unavailable("no-such-option", f"Cannot set {_PREFIX}{key}: {error}") from None


def refuse_ignored_entries(job: Job, ort: Any) -> None:
    """Raise `Unavailable` for a config entry that no known release would heed."""
    for key, value in _entries(job).items():
        if key in _OPTION_FOR:
            raise Unavailable("no-such-option", f"Use {_OPTION_FOR[key]}= in place of {_PREFIX}{key}.")
        if key in _SWITCHES and value not in ("0", "1"):
            detail = f"ONNX Runtime would ignore {_PREFIX}{key}={value}. Write 0 or 1."
            raise Unavailable("no-such-option", detail)
        if key in _KNOWN or _OF_A_PROVIDER.fullmatch(key) or _is_in_binaries(key, ort):
            continue
        if not job["libraries"]:  # a custom operator can read entries of its own
            raise Unavailable("no-such-option", _why_unknown(key, ort.__version__))


def running_threads(job: Job) -> int:
    """Count this process's threads, where that can tell how many a session chose. Otherwise return 0."""
    asked = job["options"]
    if asked.get("threads") != "0" or asked.get("execution_mode") == "parallel":
        return 0
    if sys.platform != "linux" or job["cuda"]:
        return 0
    return len(os.listdir("/proc/self/task"))


def facts(job: Job, ort: Any, threads_before: int) -> dict[str, str]:
    """Return the entries that this release shows no sign of, and the threads that an open session chose."""
    found = {}
    unknown = [key for key in _entries(job) if not _is_in_binaries(key, ort)]
    if unknown:
        found["config_not_found"] = "+".join(unknown)
    if threads_before:
        # No call tells the pool's size. The calling thread is one of the pool.
        found["threads"] = str(running_threads(job) - threads_before + 1)
    return found


def _entries(job: Job) -> dict[str, str]:
    return {key[len(_PREFIX) :]: value for key, value in job["options"].items() if key.startswith(_PREFIX)}


def _is_in_binaries(key: str, ort: Any) -> bool:
    """Whether one of the release's libraries holds the key."""
    if "." not in key:
        return False  # every key starts with its area, and a bare word would be found by chance
    wanted = re.compile(re.escape(key.encode()) + b"\0")
    if key in _KNOWN:
        wanted = re.compile(re.escape(key.encode()[:_WHOLE_BYTES]))
    folder = os.path.join(glob.escape(os.path.dirname(ort.__file__)), "capi")
    for name in ("onnxruntime_pybind11_state*", "*onnxruntime_providers_*"):
        for path in glob.glob(os.path.join(folder, name)):
            with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
                if wanted.search(binary):
                    return True
    return False


def _why_unknown(key: str, version: str) -> str:
    import difflib

    sentence = f"ONNX Runtime {version} has no config entry '{key}', and would ignore it."
    close = difflib.get_close_matches(key.lower(), _KNOWN, n=1)
    if close:
        return f"{sentence} Did you mean '{close[0]}'?"
    return f"{sentence} Its keys are in onnxruntime_session_options_config_keys.h."
