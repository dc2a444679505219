"""Apache TVM, through the ONNX importer of Relax."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import importlib
import os
import platform
import re
import sys
from typing import Any, Iterator

import numpy as np

from ..adapter import Job, Unavailable, Unsupported
from ..codec import Raw
from ..onnx_files import load_model
from . import refusals
from .model_file import refuse_overrides

tvm: Any = None
onnx: Any = None
from_onnx: Any = None

COMPILES_IN_FIRST_RUN = True

# The importer's own ways to say "I lack this operator, type or form of an operator".
_REFUSAL = re.compile(
    r"must be (a )?constant|only statically known"
    r"|requires a (statically known|compile-time)|Constant \w+ required|cannot handle ShapeExpr"
    r"|for Relax frontend|is deprecated in ONNX|unknown dtype|datatype should be one of"
    r"|cannot emit this Relax operator|requires the input new shape to be Shape|Missing outputs during",
    re.IGNORECASE,
)


def load() -> str:
    global tvm, onnx, from_onnx
    toolkit = _toolkit_wheels()
    if toolkit:
        # Neither TVM nor cuda-bindings looks in this folder, and TVM silently goes on without CUDA.
        for pattern in ("libcudart.so.13", "libnvrtc-builtins.so.13*", "libnvrtc.so.13"):
            for library in glob.glob(os.path.join(glob.escape(toolkit), "lib", pattern)):
                ctypes.CDLL(library)
    tvm = importlib.import_module("tvm")
    onnx = importlib.import_module("onnx")
    from_onnx = importlib.import_module("tvm.relax.frontend.onnx").from_onnx
    return str(tvm.__version__)


def _toolkit_wheels() -> str | None:
    """Return the folder of the CUDA toolkit that NVIDIA's wheels have installed, if they have."""
    for folder in sys.path:
        toolkit = os.path.join(folder, "nvidia", "cu13")
        if os.path.exists(f"{toolkit}/lib/libcudart.so.13"):
            return toolkit
    return None


def offer_headers(scratch: str) -> None:
    """Link the toolkit's headers, for NVRTC, into a full installation's layout, where alone TVM looks."""
    toolkit = _toolkit_wheels()
    if toolkit and os.path.isdir(f"{toolkit}/include/cccl"):
        home = os.path.join(scratch, "cuda")
        target = os.path.join(home, "targets", f"{platform.machine()}-linux")
        if not os.path.isdir(target):
            os.makedirs(target)
            os.symlink(f"{toolkit}/include", f"{target}/include")
        os.environ.update(CUDA_PATH=home, TVM_CUDA_COMPILE_MODE="nvrtc")


def open_model(job: Job) -> Session:
    return Session(job)


@contextlib.contextmanager
def _refusals_as_unsupported() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        is_refusal = _REFUSAL.search(str(error)) or refusals.says_it_lacks(str(error))
        if is_refusal or isinstance(error, NotImplementedError):
            raise Unsupported(str(error)) from None
        raise


class Session:
    def __init__(self, job: Job) -> None:
        # Read when the pool starts, which is after the fork. Bound threads would crowd every job on one core.
        os.environ.update(TVM_NUM_THREADS=job["options"].get("threads", "1"), TVM_BIND_THREADS="0")
        if os.environ["TVM_NUM_THREADS"] == "0":
            del os.environ["TVM_NUM_THREADS"]  # TVM would take 0 for 1, and chooses only where it is unset
        refuse_overrides(job, "TVM")
        self._job = job
        self._device = tvm.cuda() if job["cuda"] else tvm.cpu()
        if job["cuda"]:
            if not self._device.exist:
                # The host has seen a GPU by now, so this is not the absent hardware that `optional` excuses.
                raise Unavailable("gpu-failed", "TVM finds no GPU. Its wheels need a driver for CUDA 13.")
            offer_headers(job["scratch"])
        self._model = load_model(job["model"])
        self._programs: dict[tuple[tuple[int, ...], ...], Any] = {}

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        arrays = {name: _array(feeds[name]) for name in self._job["inputs"] if name in feeds}
        shapes = tuple(array.shape for array in arrays.values())
        if shapes not in self._programs:
            shapes_by_name = {name: list(array.shape) for name, array in arrays.items()}
            self._programs[shapes] = self._compile(shapes_by_name)
        # Builds from before 0.22 have only tvm.nd.
        to_tensor = tvm.runtime.tensor if hasattr(tvm.runtime, "tensor") else tvm.nd.array
        tensors = [to_tensor(array, self._device) for array in arrays.values()]
        with _refusals_as_unsupported():
            result = self._programs[shapes]["main"](*tensors)
        declared = self._model.graph.output
        results = [result] if len(declared) == 1 else list(result)
        return {entry.name: _fetch(value, entry.type) for entry, value in zip(declared, results)}

    def _compile(self, shapes: dict[str, list[int]]) -> Any:
        relax = tvm.relax
        target = "llvm"
        if self._job["cuda"]:
            target = tvm.target.Target.from_device(self._device).with_host("llvm")
        with _refusals_as_unsupported():
            module = from_onnx(self._model, shape_dict=shapes, keep_params_in_input=False)
            module = relax.transform.DecomposeOpsForInference()(module)
            module = relax.transform.LegalizeOps()(module)
            executable = tvm.compile(module, target=target)
        return relax.VirtualMachine(executable, self._device)

    def facts(self) -> dict[str, str]:
        return {
            "provider": "cuda" if self._job["cuda"] else "llvm",
            "precision": "float32",
            "threads": str(tvm.runtime.num_threads()),
        }

    def close(self) -> None:
        self._programs.clear()


def _array(item: Any) -> Any:
    if isinstance(item, Raw):
        kind = getattr(importlib.import_module("ml_dtypes"), item.dtype, None)
        if kind is None or "int" in item.dtype:
            raise Unsupported(f"TVM cannot be given {item.dtype} from Python.")
        return item.bits.view(kind)
    if not isinstance(item, np.ndarray) or item.dtype.kind in "Oc":
        raise Unsupported("TVM takes only tensors of real numbers or booleans as inputs.")
    return item


def _fetch(value: Any, declared: Any) -> Any:
    if hasattr(value, "numpy"):
        return value.numpy()
    if isinstance(value, (int, float)):
        return _cast_to_declared(np.array(value), declared)
    if type(value).__name__.startswith("Shape"):
        return _cast_to_declared(np.array(list(value)), declared)
    return [_fetch(member, declared.sequence_type.elem_type) for member in value]


def _cast_to_declared(array: Any, declared: Any) -> Any:
    """Give a shape or a dimension, which comes with no dtype, the declared one if that holds it exactly."""
    if not declared.tensor_type.elem_type:
        return array
    typed = array.astype(onnx.helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type))
    return typed if np.array_equal(typed, array) else array
