"""Whether this machine has an NVIDIA GPU, asked of the driver before anything is downloaded."""

import json
import sys
from pathlib import Path
from typing import Any

from onnx_matrix import processes, scope
from onnx_matrix.errors import Unavailable
from onnx_matrix.reasons import Reason

_DRIVER_SECONDS = 60
# The CUDA toolkit's stand-in for a driver, and a driver that sees no device.
_ABSENT = ("CUDA_ERROR_STUB_LIBRARY", "CUDA_ERROR_NO_DEVICE")


def probe() -> dict[str, str]:
    """Return the facts `gpu` and `driver` of the device that CUDA numbers 0. Raises `Unavailable`.

    The reason is `no-gpu` only where the hardware is absent, since `optional` excuses that reason.
    """
    answer = _ask_the_driver()
    if "facts" in answer:
        return dict(answer["facts"])
    error = answer["error"]
    if error is None:
        raise Unavailable(Reason.NO_GPU, "This machine has no NVIDIA GPU, or no driver for one.")
    if error in _ABSENT:
        raise Unavailable(Reason.NO_GPU, f"The NVIDIA driver sees no GPU on this machine ({error}).")
    raise Unavailable(
        Reason.GPU_FAILED, f"The NVIDIA driver does not work ({error}). See what `nvidia-smi` says."
    )


@scope.cached
def _ask_the_driver() -> dict[str, Any]:
    # In a process of its own: a driver can hang or crash, and once started it holds the device.
    script = Path(__file__).with_name("gpu_query.py")
    code, output = processes.call([sys.executable, "-I", "-S", str(script)], timeout=_DRIVER_SECONDS)
    last = output.strip().rpartition("\n")[2]
    if code or not last.startswith("{"):
        return {"error": last or f"exit code {code}"}
    return dict(json.loads(last))
