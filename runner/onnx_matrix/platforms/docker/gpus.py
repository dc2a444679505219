"""Whether an engine can give a container a GPU, and which one it gives."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnx_matrix import scope, versions
from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import gpu
from onnx_matrix.platforms.docker.container import output_of
from onnx_matrix.platforms.docker.engine import Engine
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.platforms.docker.survey import SCRIPT_SECONDS, Launcher, script_plan
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Target

_QUERY = Path(__file__).parents[1] / "gpu_query.py"
# An older Podman drops a request for a GPU without a word (github.com/containers/podman/pull/25171).
_PODMAN_WITH_GPUS = (5, 4)
_NO_DRIVER = (
    "could not select device driver",
    "driver not loaded",
    "libnvidia-ml.so",
    "no adapters were found",
    "unresolvable CDI devices",
)


def check(engine: Engine, target: Target) -> None:
    """Raise `Unavailable` for what is known to be missing before any container is made."""
    if engine.local:
        gpu.probe()
    elif not engine.offers_gpus and not engine.podman:
        remedy = "Install the NVIDIA Container Toolkit there, and register its runtime."
        raise Unavailable(Reason.NO_GPU, f"The container engine offers no NVIDIA GPU. {remedy}")
    if engine.podman and versions.numbers(engine.version) < _PODMAN_WITH_GPUS:
        detail = f"Podman {engine.version} cannot be asked for a GPU through its API. Use 5.4 or later."
        raise Unavailable(Reason.GPU_FAILED, detail)
    if engine.arch != target.arch or target.cpu:
        raise Unavailable(Reason.NEEDS_NATIVE, "An emulated CPU cannot drive a GPU.")


@scope.cached
def facts(
    engine: Engine, image: Image, launcher: Launcher, env: tuple[tuple[str, str], ...]
) -> dict[str, str]:
    """The GPU and the driver as a container with the cell's variables sees them. Raises `Unavailable`."""
    plan = script_plan(image, launcher, _QUERY, "-I", "-S")
    try:
        printed, status = output_of(engine, replace(plan, gpu=True, env=dict(env)), SCRIPT_SECONDS)
    except Unavailable as cause:
        if any(sign in cause.detail for sign in _NO_DRIVER):
            raise _not_given(engine, cause.detail) from None
        raise
    last = printed.strip().rpartition("\n")[2]
    silent = {"error": f"exit code {status.code}"}
    answer: dict[str, Any] = json.loads(last) if last.startswith('{"') else silent
    if "facts" in answer:
        return dict(answer["facts"])
    if answer.get("error") in (None, "CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_STUB_LIBRARY"):
        raise _not_given(engine, status.log_tail)
    detail = f"The NVIDIA driver does not work in a container ({answer['error']})."
    raise Unavailable(Reason.GPU_FAILED, detail, status.log_tail)


def _not_given(engine: Engine, log: str) -> Unavailable:
    """Why a container has no GPU. `optional` excuses `no-gpu`, so that is only for absent hardware."""
    toolkit = "the NVIDIA Container Toolkit"
    if engine.cdi:
        toolkit += " with its CDI specification (nvidia-ctk cdi generate)"
    if not engine.local:
        detail = f"A container sees no GPU. The engine's machine needs a GPU, its driver and {toolkit}."
        return Unavailable(Reason.NO_GPU, detail, log)
    try:
        name = gpu.probe()["gpu"]
    except Unavailable as cause:
        return cause
    return Unavailable(
        Reason.GPU_FAILED, f"A container does not see this machine's {name}. Install {toolkit}.", log
    )
