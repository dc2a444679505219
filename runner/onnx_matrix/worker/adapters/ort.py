"""ONNX Runtime, 1.12 and later."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Any

import numpy as np

from .. import locales, runs
from ..adapter import Job, Unavailable, Unsupported
from ..codec import Raw
from ..protocol import Answer
from . import ort_cuda, ort_names, ort_optimizers, ort_options, refusals
from .packed_types import bit_width, pack, unpack

ort: Any = None

_LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
    "offline": "ORT_ENABLE_ALL",
}
# How releases word "I lack this IR version, opset, operator or type".
_REFUSAL = (
    r"Unsupported model IR version|Unknown model file format version|only \*guarantees\* support"
    r"|is under development|NOT_IMPLEMENTED|Could not find an implementation|No Op registered for"
    r"|is not a registered function/op|Type Error: Type '.*' of input parameter .* is invalid"
    r"|Invalid tensor data type|is not currently registered or supported|Unsupported type proto"
    r"|Op registered for .* is deprecated|ORT format model version \[.*\] is not supported"
    r"|No corresponding Numpy type|Provider type for \w+ node with name '.*' is not set"
)
# The types that numpy lacks: ONNX's spelling, ours, and ONNX's number.
_RAW_TYPES = {
    "bfloat16": ("bfloat16", 16),
    "float8e4m3fn": ("float8_e4m3fn", 17),
    "float8e4m3fnuz": ("float8_e4m3fnuz", 18),
    "float8e5m2": ("float8_e5m2", 19),
    "float8e5m2fnuz": ("float8_e5m2fnuz", 20),
    "uint4": ("uint4", 21),
    "int4": ("int4", 22),
    "float4e2m1": ("float4_e2m1fn", 23),
    "float8e8m0": ("float8_e8m0fnu", 24),
    "uint2": ("uint2", 25),
    "int2": ("int2", 26),
}
# A serialised model: y = Relu(x), on one float.
_RELU = bytes.fromhex(
    "08073a350a0e0a0178120179220452656c753a001201675a0f0a0178120a0a0808011204"
    "0a020801620f0a0179120a0a08080112040a02080142040a00100d"
)


def load() -> str:
    global ort
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    ort = onnxruntime
    if os.name == "nt":
        ort.disable_telemetry_events()
    return str(ort.__version__)


def rehearsal_model() -> bytes | None:
    """Return a model whose session builds the kernel registry, so that every forked job has it."""
    if "CUDAExecutionProvider" in ort.get_available_providers():
        return None  # nothing may come near a GPU before the fork
    return _RELU


def open_model(job: Job) -> Session:
    level = job["options"].get("opt", "all")
    if job["kind"] != "timed":  # these would count as its load time, and an earlier run has passed them
        ort_optimizers.refuse_unknown(_disabled_optimizers(job), job, create_session, ort)
        ort_options.refuse_ignored_entries(job, ort)
    threads_before = ort_options.running_threads(job)
    try:
        if level == "offline":
            optimised: Job = {**job, "model": _save_optimised(job, level)}
            return Session(create_session(optimised, "disable"), job, threads_before)
        return Session(create_session(job, level), job, threads_before)
    except (Unavailable, Unsupported):
        raise
    except Exception as error:
        if _lacks_support(error, job):
            raise Unsupported(_without_paths(str(error), job)) from None
        raise RuntimeError(_without_paths(str(error), job)) from None


def prepare_timing(job: Job) -> Job:
    if job["options"].get("opt") != "offline":
        return job
    return {**job, "model": _save_optimised(job, "offline"), "options": {**job["options"], "opt": "disable"}}


def _disabled_optimizers(job: Job) -> list[str]:
    return [name for name in job["options"].get("disable", "").split("+") if name]


def optimised_files(job: Job) -> dict[str, Any]:
    _save_optimised(job, job["options"].get("opt", "all"))
    return {entry.name: np.fromfile(entry.path, np.uint8) for entry in os.scandir(job["files"])}


def _save_optimised(job: Job, level: str) -> str:
    """Have the runtime save its optimised copy of the model, and return that file's path."""
    os.makedirs(job["files"], exist_ok=True)
    path = os.path.join(job["files"], "optimised.onnx")
    try:
        create_session(job, level, optimized_model_filepath=path)
    except Exception as error:
        # Its words for a failed write. Another job may have made room again by now.
        if "Protobuf serialization failed" in str(error):
            detail = "ONNX Runtime cannot write the optimised model: the disk is full, or it exceeds 2 GiB."
            raise Unavailable("disk-full", detail) from None
        raise
    return path


def _without_paths(message: str, job: Job) -> str:
    """Take the model's path out of a message, since an outcome is stored by content."""
    return message.replace(job["model"], "the model")


def _lacks_support(error: Exception, job: Job) -> bool:
    """Whether the error is a refusal that no optimizer caused: one comes with optimisation off too."""
    if not _is_refusal(error, job):
        return False
    if job["options"].get("opt") == "disable":
        return True
    unoptimised: Job = {**job, "options": {**job["options"], "opt": "disable"}}
    try:
        session = Session(create_session(unoptimised, "disable"), unoptimised, 0)
        runs.run_unrecorded(session, job)
    except Exception as plain_error:
        return isinstance(plain_error, Unsupported) or _is_refusal(plain_error, job)
    return False


def _is_refusal(error: Exception, job: Job) -> bool:
    message = _without_paths(str(error), job)
    return bool(re.search(_REFUSAL, message)) or refusals.says_it_lacks(message)


def create_session(job: Job, level: str, **settings: Any) -> Any:
    return locales.with_stand_ins(job, lambda: _new_session(job, level, settings))


def _new_session(job: Job, level: str, settings: dict[str, Any]) -> Any:
    options = ort.SessionOptions()
    if not hasattr(ort.GraphOptimizationLevel, _LEVELS[level]):
        raise Unavailable("no-such-option", f"ONNX Runtime {ort.__version__} has no opt={level}.")
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _LEVELS[level])
    ort_options.apply(job, options, ort)
    for name, value in settings.items():
        setattr(options, name, value)
    if "optimized_model_filepath" in settings and job["external_data"]:
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    for library in job["libraries"]:
        try:
            options.register_custom_ops_library(library)
        except Exception as error:
            raise Unavailable("custom-ops", f"Cannot load {os.path.basename(library)}: {error}") from None
    disabled = _disabled_optimizers(job)
    extra = {"disabled_optimizers": disabled} if disabled else {}
    if job["cuda"]:
        return ort_cuda.create_session(ort, job, options, extra)
    for name in ("provider", "tf32"):
        if job["options"].get(name, "off") != "off":
            raise Unavailable("no-such-option", f"{name}= is for a GPU. Add /cuda to the cell.")
    return ort.InferenceSession(job["model"], options, providers=["CPUExecutionProvider"], **extra)


def list_optimizers(job: Job) -> Answer:
    if job["arguments"]:  # only a model of a batch has any
        return ort_optimizers.logged_names(job, create_session, ort)
    return ort_optimizers.optimizer_names(job, create_session, ort)


class Session:
    def __init__(self, session: Any, job: Job, threads_before: int) -> None:
        session.disable_fallback()
        self._facts = {"provider": session.get_providers()[0]}
        if job["options"].get("tf32") == "on":
            self._facts["precision"] = "tf32"
        still_on = ort_names.still_on(_disabled_optimizers(job), ort.__version__)
        if still_on:
            self._facts["not_disabled"] = "+".join(still_on)
        if job["kind"] != "timed":
            self._facts.update(ort_options.facts(job, ort, threads_before))
        self._provider_unproven = job["cuda"] and job["kind"] != "timed"
        self._job = job
        self._session = session
        self._types = {output.name: output.type for output in session.get_outputs()}
        self._has_raw_outputs = any(map(_raw_type, self._types.values()))

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        return locales.with_stand_ins(self._job, lambda: self._run(feeds))

    def _run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        feeds = {name: _feed(item) for name, item in feeds.items()}
        try:
            outputs = self._run_raw(feeds) if self._has_raw_outputs else self._session.run(None, feeds)
        except Exception as error:
            if _lacks_support(error, self._job):
                raise Unsupported(str(error)) from None
            raise
        if self._provider_unproven:
            ort_cuda.require_nodes(ort, self._session)
            self._provider_unproven = False
        return dict(zip(self._types, outputs))

    def _run_raw(self, feeds: dict[str, Any]) -> list[Any]:
        """Run through `OrtValue`s, which alone can hold outputs of the types that numpy lacks."""
        if not all(map(_fits_ort_value, feeds.values())):
            raise Unsupported("ONNX Runtime's Python API cannot mix strings or sequences with these outputs.")
        values = {
            name: ort.OrtValue.ortvalue_from_numpy(item) if isinstance(item, np.ndarray) else item
            for name, item in feeds.items()
        }
        outputs = self._session.run_with_ort_values(list(self._types), values)
        return [_fetch(value, _raw_type(kind)) for value, kind in zip(outputs, self._types.values())]

    def facts(self) -> dict[str, str]:
        return {**self._facts, **locales.facts()}

    def close(self) -> None:
        del self._session


def _fits_ort_value(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return bool(item.dtype != object)
    return isinstance(item, ort.OrtValue)


def _raw_type(onnx_type: str) -> str | None:
    """Return our name for a type such as `tensor(bfloat16)`, or None if numpy has that type."""
    known = _RAW_TYPES.get(onnx_type.lower()[len("tensor(") : -1])
    return known[0] if known else None


def _feed(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: value.item() for key, value in item.items()}
    if not isinstance(item, Raw):
        return item
    number = dict(_RAW_TYPES.values()).get(item.dtype)
    if number is None or not hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise Unsupported(f"ONNX Runtime {ort.__version__} cannot be given {item.dtype} from Python.")
    bits = item.bits
    if bit_width(item.dtype) < 8:
        # The array gives the shape; the runtime reads the packed elements from its start.
        packed = pack(item)
        bits = np.zeros(bits.shape, np.uint8)
        bits.reshape(-1)[: packed.size] = packed
    try:
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, number)
    except Exception as error:
        raise Unsupported(f"ONNX Runtime cannot be given {item.dtype} from Python: {error}") from None


def _fetch(value: Any, dtype: str | None) -> Any:
    if dtype is None:
        return value.numpy().copy()  # a view of the OrtValue, which may be an input's
    shape = tuple(value.shape())
    size = (int(np.prod(shape)) * bit_width(dtype) + 7) // 8
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return unpack(dtype, shape, data)
