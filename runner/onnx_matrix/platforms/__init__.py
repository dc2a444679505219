"""Places where a worker can run. A new one is a module here and a line in `PLATFORMS`."""

import importlib
from typing import cast

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.platforms import gpu, variables
from onnx_matrix.platforms.base import Environment, ExitStatus, Platform, Transport
from onnx_matrix.requirements import Requirements, Target

__all__ = ["PLATFORMS", "Environment", "ExitStatus", "Platform", "Transport", "platform_named", "provide"]

# In order of preference. Each is imported when first asked, so that a native run pays for no other.
PLATFORMS = {
    "native": "onnx_matrix.platforms.native",
    "docker": "onnx_matrix.platforms.docker",
    "qemu": "onnx_matrix.platforms.qemu",
}
# These are failures of the platform; any other is the cell's own, and would be the same elsewhere.
_ANOTHER_MAY_SERVE = ("no-engine", "engine-failed", "no-image", "no-emulator")


def platform_named(via: str) -> Platform:
    return cast(Platform, importlib.import_module(PLATFORMS[via]))


def provide(requirements: Requirements, target: Target, log: Log) -> Environment:
    """The environment from the first platform that can serve, or from the one that `via=` forces."""
    return variables.applied(_from_first_platform(requirements, target, log))


def _from_first_platform(requirements: Requirements, target: Target, log: Log) -> Environment:
    if requirements.gpu or target.cuda:
        try:
            gpu.probe()  # first, so that the reason is `no-gpu` whatever else is missing
        except Unavailable:
            # Only an engine on another machine can still have one.
            if target.via not in (None, "docker") or platform_named("docker").obstacle(requirements, target):
                raise
            return platform_named("docker").provide(requirements, target, log)
    storage.scratch()  # its presence tells `cache prune` that environments are in use
    failures = []
    for via in [target.via] if target.via else PLATFORMS:
        platform = platform_named(via)
        failure = platform.obstacle(requirements, target)
        if failure is None:
            try:
                return platform.provide(requirements, target, log)
            except Unavailable as cause:
                if requirements.image or cause.reason not in _ANOTHER_MAY_SERVE:
                    raise
                failure = cause
        failures.append(failure)
    detail = " ".join(dict.fromkeys(failure.detail for failure in failures))
    raise Unavailable(failures[-1].reason, detail, "".join(failure.log for failure in failures))
