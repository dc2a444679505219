"""Places where a worker can run. A new one is a module here and a line in `PLATFORMS`."""

import importlib
from typing import cast

from onnx_matrix.errors import Unavailable
from onnx_matrix.needs import Needs, Target
from onnx_matrix.platforms.base import Ending, Environment, Link, Platform, Say

__all__ = ["PLATFORMS", "Ending", "Environment", "Link", "Platform", "Say", "platform_named", "provide"]

# In order of preference. Each is imported when first asked, so that a native run pays for no other.
PLATFORMS = {
    "native": "onnx_matrix.platforms.native",
}


def platform_named(via: str) -> Platform:
    return cast(Platform, importlib.import_module(PLATFORMS[via]))


def provide(needs: Needs, target: Target, say: Say) -> Environment:
    """The environment from the first platform that can serve, or from the one that `via=` forces."""
    failures = []
    for via in [target.via] if target.via else PLATFORMS:
        platform = platform_named(via)
        obstacle = platform.obstacle(needs, target)
        if obstacle is None:
            return platform.provide(needs, target, say)
        failures.append(obstacle)
    raise Unavailable(failures[-1].reason, " ".join(failure.detail for failure in failures))
