"""OpenVINO, 2023.0 and later."""

from __future__ import annotations

import contextlib
import importlib
import re
import sys
from typing import Any, Iterator

import numpy as np

from ..adapter import Job, Unavailable, Unsupported
from ..codec import Raw
from . import refusals
from .model_file import refuse_overrides
from .packed_types import pack, unpack

ov: Any = None

_HINTS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}
_LOWER_PRECISIONS = {"f16": "float16", "bf16": "bfloat16"}
# The types that numpy lacks: OpenVINO's name and ours. Its arrays show their bits as some other type.
_RAW_TYPES = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
    "u2": "uint2",
}
# Its own ways to say "I lack this operator, type or form of an operator".
_REFUSAL = re.compile(
    r"No conversion rule found|must be (a )?constant|Cannot fallback on ngraph"
    r"|has zero dimension which is not allowed",
    re.IGNORECASE,
)
_WHERE_IT_WAS_RAISED = re.compile(r"(Exception from|Check '.*' failed at) \S+:\d+:?")


def load() -> str:
    global ov
    # Someone's own interpreter may have the telemetry package; OpenVINO goes on without it.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    ov = importlib.import_module("openvino")
    if not hasattr(ov, "Core"):  # 2023.0
        ov = importlib.import_module("openvino.runtime")
    return str(ov.get_version())


def open_model(job: Job) -> Session:
    return Session(job)


@contextlib.contextmanager
def _reword_errors(job: Job) -> Iterator[None]:
    """Raise the errors inside without their paths, and as `Unsupported` where they are refusals."""
    try:
        yield
    except (Unsupported, MemoryError):
        raise
    except Exception as error:
        # An outcome is stored by content, so it must not name where the model happened to lie.
        message = _WHERE_IT_WAS_RAISED.sub("", str(error)).replace(job["model"], "the model").strip()
        if _REFUSAL.search(message) or refusals.says_it_lacks(message):
            raise Unsupported(message) from None
        raise RuntimeError(message or str(error)) from None


def _no_precision(job: Job, lacking: str) -> Unavailable:
    asked = job["options"].get("precision", "fp32")
    return Unavailable("no-such-option", f"{lacking} has no precision={asked}. Leave that out or change it.")


class Session:
    def __init__(self, job: Job) -> None:
        refuse_overrides(job, "OpenVINO")
        self._job = job
        config = {"INFERENCE_NUM_THREADS": job["options"].get("threads", "1")}
        hint = _HINTS.get(job["options"].get("precision", "fp32"))
        if hint:
            # Left alone, it computes in bfloat16 or float16 wherever the CPU can, and quantises activations.
            config.update(INFERENCE_PRECISION_HINT=hint, EXECUTION_MODE_HINT="ACCURACY")
        self._core = ov.Core()
        self._core.set_property("CPU", config)
        try:
            with _reword_errors(job):
                self._compiled = self._core.compile_model(self._core.read_model(job["model"]), "CPU")
                self._request = self._compiled.create_infer_request()
        except (RuntimeError, Unsupported) as error:
            if "Wrong value for property key INFERENCE_PRECISION_HINT" in str(error):  # 2023.0 lacks f16
                raise _no_precision(job, "This release of OpenVINO") from None
            raise
        # A CPU that lacks the precision asked for uses float32 without a word.
        used = self._property("INFERENCE_PRECISION_HINT").get_type_name()
        self._precision = _LOWER_PRECISIONS.get(used, "float32")
        if hint and self._precision != _LOWER_PRECISIONS.get(hint, "float32"):
            raise _no_precision(job, f"OpenVINO would compute in {self._precision}: this CPU")

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        fed = [name for name in self._job["inputs"] if name in feeds]
        inputs = _port_indices(fed, self._compiled.inputs)
        outputs = _port_indices(self._job["outputs"], self._compiled.outputs)
        if len(set(inputs.values())) < len(self._compiled.inputs):
            raise RuntimeError("OpenVINO's copy of the model has an input that the model lacks.")
        with _reword_errors(self._job):
            request = self._request
            # On one thread, `infer` in 2025.2 and later swallows a node's error and returns unwritten memory.
            request.start_async({index: _to_tensor(feeds[name]) for name, index in inputs.items()})
            request.wait()
            return {name: _fetch(request.get_output_tensor(index)) for name, index in outputs.items()}

    def facts(self) -> dict[str, str]:
        return {
            "provider": "CPU",
            "precision": self._precision,
            "threads": str(self._property("INFERENCE_NUM_THREADS")),
        }

    def _property(self, name: str) -> Any:
        try:
            return self._compiled.get_property(name)
        except RuntimeError:  # in 2023.0 only the device knows
            return self._core.get_property("CPU", name)

    def close(self) -> None:
        del self._request
        del self._compiled


def _port_indices(names: list[str], ports: list[Any]) -> dict[str, int]:
    """Return the index of each name's port.

    OpenVINO keeps the graph's order, but renames a tensor that passes through and drops unused inputs.
    """
    named = {name: index for index, port in enumerate(ports) for name in port.get_names()}
    if len(names) == len(ports):
        return {name: named.get(name, index) for index, name in enumerate(names)}
    return {name: named[name] for name in names if name in named}


def _to_tensor(item: Any) -> Any:
    """Make an input a tensor. Given an array, OpenVINO would convert its type and reshape a scalar."""
    if isinstance(item, Raw):
        return _raw_to_tensor(item)
    if not isinstance(item, np.ndarray):
        raise Unsupported("OpenVINO takes only tensors as inputs: no sequences, maps or empty optionals.")
    if item.dtype == object:
        if not hasattr(ov.Type, "string"):
            raise Unsupported("This release of OpenVINO has no strings.")
        return ov.Tensor(item.astype(str))
    tensor = ov.Tensor(ov.Type(item.dtype), ov.Shape(list(item.shape)))
    if item.size:
        tensor.data[...] = item
    return tensor


def _raw_to_tensor(item: Raw) -> Any:
    openvino_names = {dtype: name for name, dtype in _RAW_TYPES.items()}
    kind = getattr(ov.Type, openvino_names.get(item.dtype, ""), None)
    if kind is None:
        raise Unsupported(f"This release of OpenVINO has no {item.dtype}.")
    tensor = ov.Tensor(kind, ov.Shape(list(item.bits.shape)))
    if item.bits.size:
        tensor.data.reshape(-1).view(np.uint8)[:] = pack(item)
    return tensor


def _fetch(tensor: Any) -> Any:
    kind = tensor.element_type.get_type_name()
    shape = tuple(tensor.shape)
    if kind == "string":
        return np.array(tensor.str_data, dtype=object).reshape(shape)
    if kind in _RAW_TYPES:
        return unpack(_RAW_TYPES[kind], shape, tensor.data.tobytes())
    return np.array(tensor.data)
