"""The connection to the container engine, whose failures become `Unavailable`."""

import contextlib
import datetime
import json
import os
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnx_matrix import scope
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import ARCHITECTURES
from onnx_matrix.reasons import Reason

LABEL = "onnx-matrix"
DEFAULT_SOCKET = r"\\.\pipe\docker_engine" if sys.platform == "win32" else "/var/run/docker.sock"
_CONNECT_SECONDS = 5
_REQUEST_SECONDS = 300
_ABANDONED_SECONDS = 600
_CONTAINERD_STORE = ["driver-type", "io.containerd.snapshotter.v1"]
_NO_ROOM = re.compile("no space left on device|disk quota exceeded|file too large", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Engine:
    api: Any
    """The SDK's `APIClient`. Its higher layer pulls images unasked and hides the attached socket."""
    identity: str
    version: str
    arch: str
    local: bool
    """Whether its containers run on this machine's own kernel."""
    offers_gpus: bool
    """Whether it lists NVIDIA's runtime or devices. Podman lists neither."""
    podman: bool = False
    cdi: bool = False
    """Whether GPUs are asked for by their Container Device Interface name."""
    multi_platform: bool = False
    """Whether it has the containerd image store, where one image can hold several architectures."""


def connect() -> Engine:
    """Return the engine, which is asked once for each call of the API. Raises `Unavailable`."""
    engine_or_failure = _connect(os.environ.get("DOCKER_HOST") or _context())
    if isinstance(engine_or_failure, str):
        raise Unavailable(Reason.NO_ENGINE, engine_or_failure)
    return engine_or_failure


def _context() -> str:
    """The Docker CLI's chosen context, read here so that having no engine costs no import."""
    name = os.environ.get("DOCKER_CONTEXT")
    if not name:
        folder = os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")
        with contextlib.suppress(OSError, ValueError, AttributeError):
            name = json.loads(Path(folder, "config.json").read_bytes()).get("currentContext")
    return f"context {name}" if name and name != "default" else ""


@scope.cached
def _connect(address: str) -> Engine | str:
    if not address and not os.path.exists(DEFAULT_SOCKET):
        return "No container engine was found. Start Docker, or set DOCKER_HOST."
    import docker

    try:
        api = docker.from_env(timeout=_CONNECT_SECONDS, max_pool_size=64).api
        info = api.info()
        arch = ARCHITECTURES.get(info["Architecture"], info["Architecture"])
    except Exception as error:  # each transport has errors of its own
        remedy = "Start it, or correct DOCKER_HOST."
        if "Permission denied" in str(error):
            remedy = "Ask for the right to use its socket, usually by joining the group `docker`."
        where = address or DEFAULT_SOCKET
        return f"The container engine at {where} does not answer: {gist(error)}. {remedy}"
    if info.get("OSType") != "linux":
        return f"The container engine runs {info.get('OSType')} containers. Switch it to Linux containers."
    with contextlib.suppress(OSError, KeyError, ValueError):
        _remove_abandoned(api, datetime.datetime.fromisoformat(info["SystemTime"]).timestamp())
    api.timeout = _REQUEST_SECONDS
    devices = [device.get("ID", "") for device in info.get("DiscoveredDevices") or ()]
    has_runtime = any(name.startswith("nvidia") for name in info.get("Runtimes") or ())
    has_devices = any(name.startswith("nvidia") for name in devices)
    podman = "BuildahVersion" in info
    return Engine(
        api,
        identity=f"{address} {info.get('ID')}",
        version=str(info.get("ServerVersion")),
        arch=arch,
        local=(info.get("Name"), info.get("KernelVersion")) == (platform.node(), platform.release()),
        offers_gpus=has_runtime or has_devices,
        podman=podman,
        cdi=podman or (has_devices and not has_runtime),
        multi_platform=_CONTAINERD_STORE in (info.get("DriverStatus") or ()),
    )


def _remove_abandoned(api: Any, now: float) -> None:
    """Remove containers whose host was killed before starting them, which the engine would keep."""
    for container in api.containers(all=True, filters={"label": LABEL, "status": "created"}):
        # A container that the user made from one of our images has the label too.
        named_by_us = any(re.fullmatch(f"/?{LABEL}-[0-9a-f]{{12}}", name) for name in container["Names"])
        if named_by_us and now - container["Created"] > _ABANDONED_SECONDS:
            api.remove_container(container["Id"], v=True)


def gist(error: BaseException) -> str:
    """The engine's own words, or else the innermost of the SDK's nested errors."""
    while not getattr(error, "explanation", None) and (inner := error.__cause__ or error.__context__):
        error = inner
    words = getattr(error, "explanation", None) or getattr(error, "strerror", None) or error
    return " ".join(str(words).split())[:400].rstrip(".")


@contextlib.contextmanager
def asking(action: str) -> Iterator[None]:
    """Turn the engine's errors into `Unavailable`, since they are not the runtime's fault."""
    from docker.errors import DockerException
    from requests import RequestException
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (DockerException, RequestException, HTTPError, ConnectionError) as error:
        remedy = " Make room on its disk." if _NO_ROOM.search(str(error)) else ""
        detail = f"The container engine cannot {action}: {gist(error)}.{remedy}"
        raise Unavailable(Reason.ENGINE_FAILED, detail) from error
