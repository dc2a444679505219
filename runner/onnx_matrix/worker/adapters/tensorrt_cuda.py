"""The little of the CUDA runtime that running an engine takes."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
from types import SimpleNamespace
from typing import Any

from ..adapter import Unavailable

cudart: Any = None

_OUT_OF_MEMORY = 2
_NO_DEVICE = (35, 100)  # cudaErrorInsufficientDriver, which is also what no driver gives; cudaErrorNoDevice


def load() -> None:
    global cudart
    try:
        cudart = importlib.import_module("cuda.bindings.runtime")
    except ImportError:
        cudart = _bind_libcudart()


def _bind_libcudart() -> Any:
    """Return a stand-in for cuda-bindings that calls libcudart. NVIDIA's images may have only the latter."""
    for name in ("libcudart.so", "libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"):
        with contextlib.suppress(OSError):
            library = ctypes.CDLL(name)
            break
    else:
        raise ImportError("TensorRT needs the CUDA runtime here: install cuda-bindings beside it.")

    def bind(name: str, result_type: Any, *kinds: Any) -> Any:
        def call(*arguments: int) -> tuple[Any, ...]:
            results = [result_type()] if result_type else []
            given = [kind(argument) for kind, argument in zip(kinds, arguments)]
            code = getattr(library, name)(*map(ctypes.byref, results), *given)
            return (code, *(result.value for result in results))

        return call

    pointer = ctypes.c_void_p
    size = ctypes.c_size_t
    number = ctypes.c_int
    # The type of each call's result, then those of its arguments.
    calls = {
        "cudaGetDeviceCount": (number,),
        "cudaDeviceGetAttribute": (number, number, number),
        "cudaRuntimeGetVersion": (number,),
        "cudaMalloc": (pointer, size),
        "cudaFree": (None, pointer),
        "cudaMemcpy": (None, pointer, pointer, size, number),
        "cudaStreamCreate": (pointer,),
        "cudaStreamSynchronize": (None, pointer),
        "cudaStreamDestroy": (None, pointer),
    }
    return SimpleNamespace(
        cudaMemcpyKind=SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2),
        cudaDeviceAttr=SimpleNamespace(cudaDevAttrComputeCapabilityMajor=75),
        **{name: bind(name, *kinds) for name, kinds in calls.items()},
    )


def _call(name: str, *arguments: Any) -> Any:
    code, *results = getattr(cudart, name)(*arguments)
    if int(code) == _OUT_OF_MEMORY:
        raise MemoryError(f"{name} found too little memory on the GPU.")
    if int(code):
        raise RuntimeError(f"{name} failed with {getattr(code, 'name', 'CUDA error')} ({int(code)}).")
    return results[0] if results else None


def require_device() -> None:
    """Raise `Unavailable` without a device. TensorRT would raise a TypeError, or return a useless object."""
    code, count = cudart.cudaGetDeviceCount()
    if int(code) or not count:
        # The host has seen a GPU by now, so this is not the absent hardware that `optional` excuses.
        cause = "no device, or a driver too old for it" if int(code) in (0, *_NO_DEVICE) else "a failure"
        raise Unavailable("gpu-failed", f"This cell's CUDA runtime reports {cause} (error {int(code)}).")


def compute_capability() -> int:
    return int(_call("cudaDeviceGetAttribute", cudart.cudaDeviceAttr.cudaDevAttrComputeCapabilityMajor, 0))


def version() -> str:
    number = int(_call("cudaRuntimeGetVersion"))
    return f"{number // 1000}.{number % 1000 // 10}"


class Device:
    """A stream and the memory of one run. Leaving the `with` block frees them, whatever has failed."""

    def __enter__(self) -> Device:
        self._held: list[tuple[int, Any]] = []  # each block's size and address
        self._spare: list[tuple[int, Any]] = []
        self._stream = _call("cudaStreamCreate")
        return self

    def __exit__(self, *failure: object) -> None:
        # Unchecked: after a fault every call fails, and would hide the first error.
        cudart.cudaStreamSynchronize(self._stream)
        for _, address in [*self._held, *self._spare]:
            cudart.cudaFree(address)
        cudart.cudaStreamDestroy(self._stream)

    @property
    def stream(self) -> int:
        return int(self._stream)

    def recycle(self) -> None:
        """Let a run that is like the last one use the same memory."""
        self._spare = [*self._held, *self._spare]
        self._held = []

    def allocate(self, size: int, alignment: int = 1) -> int:
        """Return an address on the device. It is never null: TensorRT wants one even for an empty tensor."""
        room = max(size, 1) + alignment - 1
        if self._spare and self._spare[0][0] >= room:
            room, address = self._spare.pop(0)
        else:
            address = _call("cudaMalloc", room)
        self._held.append((room, address))
        padding = -int(address) % alignment
        return int(address) + padding

    def upload(self, array: Any) -> int:
        address = self.allocate(array.nbytes)
        if array.nbytes:
            kind = cudart.cudaMemcpyKind.cudaMemcpyHostToDevice
            _call("cudaMemcpy", address, array.ctypes.data, array.nbytes, kind)
        return address

    def download(self, address: int, array: Any) -> None:
        kind = cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost
        _call("cudaMemcpy", array.ctypes.data, address, array.nbytes, kind)

    def wait(self) -> None:
        _call("cudaStreamSynchronize", self._stream)
