"""A GPU in host memory. Each call goes to the real cuda-bindings first, which checks its arguments."""

import ctypes
import itertools
import json
import os
from pathlib import Path

from cuda.bindings import runtime

_FOLDER = Path(os.environ["FAKE_GPU"])
_CODES = runtime.cudaError_t
_addresses = itertools.count(1 << 60 | 256, 1 << 40)  # aligned to 256 and no more, and never the host's
_memory = {}
_pending = []


def fault(name):
    return (_FOLDER / name).exists()


def note(event, **details):
    with open(_FOLDER / "journal", "a") as journal:
        print(json.dumps({"event": event, **details}), file=journal)


def view(address, size):
    end = address + max(size, 1)
    (base,) = [base for base, block in _memory.items() if base <= address and end <= base + len(block)]
    return memoryview(_memory[base])[address - base :][:size]


def enqueue(address, data):
    """Like a kernel's work, it is not there until the stream is waited for."""
    _pending.append((view(address, len(data)), data))


def _malloc(size):
    if fault("full") and _memory:
        return _CODES.cudaErrorMemoryAllocation, None
    address = next(_addresses) if size else 0
    _memory[address] = bytearray(b"\xa5" * size)
    note("take")
    return _CODES.cudaSuccess, address


def _free(address):
    del _memory[address]
    note("give")
    return (_CODES.cudaSuccess,)


def _memcpy(target, source, size, kind):
    if kind == runtime.cudaMemcpyKind.cudaMemcpyHostToDevice:
        view(target, size)[:] = ctypes.string_at(source, size)
    else:
        ctypes.memmove(target, bytes(view(source, size)), size)
    return (_CODES.cudaSuccess,)


def _synchronize(stream):
    while _pending:
        target, data = _pending.pop()
        target[:] = data
    return (_CODES.cudaErrorIllegalAddress if fault("kernel") else _CODES.cudaSuccess,)


def _create_stream():
    note("take")
    return _CODES.cudaSuccess, runtime.cudaStream_t(77)


def _destroy_stream(stream):
    note("give")
    return (_CODES.cudaSuccess,)


def _replace(name, fake):
    original = getattr(runtime, name)

    def call(*arguments):
        assert os.getpid() != _IMPORTER or fault("script"), "the device was touched before the fork"
        answer, faked = original(*arguments), fake(*arguments)
        assert len(answer) == len(faked)
        return faked

    setattr(runtime, name, call)


_IMPORTER = os.getpid()
_replace("cudaMalloc", _malloc)
_replace("cudaFree", _free)
_replace("cudaMemcpy", _memcpy)
_replace("cudaStreamCreate", _create_stream)
_replace("cudaStreamSynchronize", _synchronize)
_replace("cudaStreamDestroy", _destroy_stream)
_replace("cudaDeviceGetAttribute", lambda *which: (_CODES.cudaSuccess, 7 if fault("turing") else 8))
_replace(
    "cudaGetDeviceCount",
    lambda: (_CODES.cudaErrorInsufficientDriver, None) if fault("driver") else (_CODES.cudaSuccess, 1),
)
