"""Images that others made: found in the engine, or pulled once."""

import contextlib
import os
import queue
import threading
from collections.abc import Iterator
from typing import Any

from onnx_matrix import scope, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import DOCKER_ARCH
from onnx_matrix.log import Log
from onnx_matrix.platforms.docker.container import Container, Plan
from onnx_matrix.platforms.docker.engine import LABEL, Engine, asking, gist
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record

FIRST_ANSWER_SECONDS = 12.0
_STALL_SECONDS = 600.0
_UNREACHABLE = ("did not answer", "dial tcp", "timeout", "no such host", "connection refused")


class Image(Record):
    name: str
    id: str
    platform: str | None
    """Set where the engine has it labelled as what is wanted: the engine refuses to be told anything else."""
    user: str
    entry_point: tuple[str, ...]
    path: str


def find(engine: Engine, name: str, arch: str, stored_as: str | None = None) -> Image | None:
    """Describe the image if the engine has it, under its name or under `stored_as`."""
    from docker.errors import APIError

    with asking(f"look for {name}"):
        try:
            inspected = engine.api.inspect_image(stored_as or name)
        except APIError as error:
            if error.status_code == 404:
                return None
            raise Unavailable(Reason.NO_IMAGE, f"Cannot use the image '{name}': {gist(error)}.") from None
    config = inspected.get("Config") or {}
    platform = f"linux/{DOCKER_ARCH[arch]}"
    suits = inspected.get("Architecture") == DOCKER_ARCH[arch]
    # The containerd store describes only one of an image's platforms, and each has settings of its own.
    if not suits and engine.multi_platform and (other := _config_for(engine, inspected["Id"], platform)):
        suits = True
        config = other
    search_path = "/usr/local/bin:/usr/bin:/bin"
    for entry in config.get("Env") or ():
        if entry.startswith("PATH="):
            search_path = entry.removeprefix("PATH=")
    return Image(
        name,
        inspected["Id"],
        platform if suits else None,
        config.get("User") or "",
        tuple(config.get("Entrypoint") or ()),
        search_path,
    )


def _config_for(engine: Engine, image_id: str, platform: str) -> dict[str, Any] | None:
    """The image's settings for a platform, as a container gets them. None if the engine lacks that one."""
    from docker.errors import NotFound

    try:
        container = Container(engine, Plan(image_id, platform=platform))
    except Unavailable as cause:
        if isinstance(cause.__cause__, NotFound):
            return None
        raise
    with contextlib.closing(container), asking("read an image"):
        return dict(engine.api.inspect_container(container.id)["Config"])


def candidates(engine: Engine, name: str, arch: str, log: Log) -> Iterator[Image]:
    """Images of this name that may be for `arch`, cheapest first. A label is only a hint."""
    alias = f"{LABEL}-pulled:{DOCKER_ARCH[arch]}-{storage.digest(name)[:16]}"
    # A pull moves the name for a moment, so nothing may look it up meanwhile.
    lock = f"pull-{storage.digest(engine.identity, name)[:16]}"
    with storage.locked(lock):
        named = find(engine, name, arch)
        best = named if named and named.platform else find(engine, name, arch, alias)
    if best:
        yield best
        return
    if named:
        yield named
    with storage.locked(lock):
        pulled = find(engine, name, arch, alias) or _pull(engine, name, arch, alias, log)
    yield pulled


@scope.cached
def _failed_pulls(engine: Engine) -> dict[str, str]:
    """Why each registry or image could not be had, so that it is not waited for twice."""
    return {}


def _pull(engine: Engine, name: str, arch: str, alias: str, log: Log) -> Image:
    platform = f"linux/{DOCKER_ARCH[arch]}"
    if os.environ.get("ONNX_MATRIX_PULL") == "never":
        raise Unavailable(
            Reason.NO_IMAGE, f"The engine has no {name} for {platform}, and ONNX_MATRIX_PULL=never."
        )
    from docker.auth import resolve_repository_name
    from docker.utils import parse_repository_tag

    with asking(f"pull {name}"):
        registry, _ = resolve_repository_name(name)
        wanted = f"{name} for {platform}"
        failed = _failed_pulls(engine)
        failure = failed.get(registry) or failed.get(wanted)
        before = find(engine, name, arch)
        if not failure:
            log(f"Pulling {wanted}")
            failure = _download(engine, name, platform)
        if failure:
            unreachable = any(sign in failure.lower() for sign in _UNREACHABLE)
            failed[registry if unreachable else wanted] = failure
            raise Unavailable(Reason.NO_IMAGE, f"Cannot pull {wanted}: {failure}.")
        engine.api.tag(name, *alias.split(":"))
        # One name holds one architecture, and the user's own `docker run` must keep getting theirs.
        if before and "@" not in name:
            engine.api.tag(before.id, *parse_repository_tag(name))
        elif arch != engine.arch:
            with contextlib.suppress(OSError):
                engine.api.remove_image(name)
    pulled = find(engine, name, arch, alias)
    if pulled is None:
        raise Unavailable(Reason.NO_IMAGE, f"{wanted} was removed as soon as it was pulled.")
    return pulled


def _download(engine: Engine, name: str, platform: str) -> str:
    """Pull the image, and return why that failed, or nothing.

    A thread does it, since the SDK would wait for ever, and the engine for minutes.
    """
    news: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()

    def follow() -> None:
        try:
            for message in engine.api.pull(name, platform=platform, stream=True, decode=True):
                news.put(message)
        except Exception as error:
            news.put({"error": _why_not_pulled(error)})
        news.put(None)

    threading.Thread(target=follow, daemon=True).start()
    seconds = FIRST_ANSWER_SECONDS
    try:
        while (message := news.get(timeout=seconds)) is not None:
            if "error" in message:
                return str(message["error"]).rstrip(".")
            seconds = _STALL_SECONDS
    except queue.Empty:
        return f"the registry did not answer in {seconds:g} s"
    return ""


def _why_not_pulled(error: Exception) -> str:
    if "Credentials store error" in str(error):
        return f"{error}. Install that helper, or take credsStore or credHelpers out of Docker's config.json"
    return gist(error)
