"""Places where a worker can run. A new one is a module here and a line in `PLATFORMS`."""

import importlib
from dataclasses import replace
from typing import cast

from onnx_matrix import storage
from onnx_matrix.cell import system_via
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_system
from onnx_matrix.log import Log
from onnx_matrix.platforms import gpu, variables
from onnx_matrix.platforms.base import Environment, ExitStatus, Platform, Transport
from onnx_matrix.reasons import ANOTHER_MAY_SERVE, Reason
from onnx_matrix.requirements import Requirements, Target

__all__ = ["PLATFORMS", "Environment", "ExitStatus", "Platform", "Transport", "platform_named", "prepare"]

# In order of preference. Each is imported when first asked, so that a native run pays for no other.
PLATFORMS = {
    "native": "onnx_matrix.platforms.native",
    "docker": "onnx_matrix.platforms.docker",
    "qemu": "onnx_matrix.platforms.qemu",
    "wine": "onnx_matrix.platforms.wine",
}


def platform_named(via: str) -> Platform:
    return cast(Platform, importlib.import_module(PLATFORMS[via]))


def prepare(requirements: Requirements, target: Target, log: Log) -> Environment:
    """Make an environment ready on the first platform that can serve, or on the one that `via=` forces."""
    return variables.apply(_from_first_platform(requirements, target, log))


def _from_first_platform(requirements: Requirements, target: Target, log: Log) -> Environment:
    if requirements.gpu or target.cuda:
        try:
            gpu.probe()  # first, so that the reason is `no-gpu` whatever else is missing
        except Unavailable:
            # Only an engine on another machine can still have one.
            if target.via not in (None, "docker") or _obstacle("docker", requirements, target):
                raise
            return _from_platform("docker", requirements, target, log)
    storage.mark_cache_in_use()
    failures = []
    was_tried = False
    for via in _choices(target):
        if obstacle := _obstacle(via, requirements, target):
            failures.append(obstacle)
            continue
        was_tried = True
        try:
            return _from_platform(via, requirements, target, log)
        except Unavailable as failure:
            if requirements.image or failure.reason not in ANOTHER_MAY_SERVE:
                raise
            failures.append(failure)
    detail = " ".join(dict.fromkeys(failure.detail for failure in failures))
    if target.system != host_system() and not target.via and not was_tried:
        raise _no_system(target, detail)
    raise Unavailable(failures[-1].reason, detail, "".join(failure.log for failure in failures))


def _choices(target: Target) -> list[str]:
    """List the platforms to try. No other system stands in for the target's."""
    if target.via:
        return [target.via]
    if target.system == host_system() and target.system != "linux":
        return ["native"]
    return [via for via in PLATFORMS if system_via(via) == target.system]


def _obstacle(via: str, requirements: Requirements, target: Target) -> Unavailable | None:
    if system_via(via) != target.system:
        return _no_system(target, f"via={via} runs {system_via(via)}.")
    obstacle = platform_named(via).obstacle(requirements, target)
    if obstacle and obstacle.reason == Reason.WRONG_ARCHITECTURE and target.system != "linux":
        remedy = f"For the Linux build, which can be emulated, write linux/{target.arch}."
        return Unavailable(obstacle.reason, f"{obstacle.detail} {remedy}")
    return obstacle


def _no_system(target: Target, why: str) -> Unavailable:
    remedy = f"Run the cell on a {target.system} host and `collect` both runs, or mark it `optional: true`."
    sentences = [f"This machine cannot run this {target.system} cell.", why, remedy]
    return Unavailable(Reason.NO_SYSTEM, " ".join(filter(None, sentences)))


def _from_platform(via: str, requirements: Requirements, target: Target, log: Log) -> Environment:
    return platform_named(via).prepare(requirements, replace(target, os=target.system), log)
