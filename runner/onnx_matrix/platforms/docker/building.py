"""Our own images: a base, plus wheels that were installed on this machine."""

import contextlib
import os
import re
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.needs import Needs
from onnx_matrix.platforms import pythons
from onnx_matrix.platforms.base import Say
from onnx_matrix.platforms.docker import archives, pulling
from onnx_matrix.platforms.docker.container import Container, Plan
from onnx_matrix.platforms.docker.engine import LABEL, Engine, asking
from onnx_matrix.platforms.docker.pulling import DOCKER_ARCH, Image
from onnx_matrix.platforms.docker.surveying import Inside
from onnx_matrix.platforms.precompiling import precompile
from onnx_matrix.platforms.wheels import Site

_BASE = "BASE_IMAGE"
_DEFAULT_BASE = "python:{python}-slim-bookworm"


def base_name(needs: Needs, arch: str, minor: str) -> str:
    template = os.environ.get("ONNX_MATRIX_BASE_IMAGE") or dict(needs.recipe_args).get(_BASE, _DEFAULT_BASE)
    for name, value in (("arch", DOCKER_ARCH[arch]), ("python", minor), ("recipe", needs.recipe)):
        template = template.replace(f"{{{name}}}", value)
    return template


def provide(engine: Engine, needs: Needs, base: Image, inside: Inside, site: Site, say: Say) -> Image:
    """The tag stands for all that goes in, so an image that has it is never built again."""
    recipe = storage.shipped("images") / needs.recipe / "Dockerfile"
    arguments = dict(needs.recipe_args) | {_BASE: base.id}
    installed = Path(site.path).parent.name
    key = storage.digest(storage.file_digest(recipe), arguments, installed, site.packages, site.facts)
    words = re.sub(r"[^\w.]+", "-", f"{needs.label} {site.arch}", flags=re.ASCII)
    tag = f"{LABEL}:{words[:100]}-{key[:16]}"
    with storage.locked(f"image-{installed}"):
        if built := pulling.find(engine, tag, site.arch):
            return built
        say(f"Building the image of {needs.label} for {site.arch} on {base.name}")
        draft = storage.scratch_path()
        # One tree, since the classic builder can lose its layer at a COPY that follows an empty one.
        (draft / f"root{archives.HOME}").mkdir(parents=True)
        try:
            _precompile(engine, needs, base, inside, site, draft)
            with (draft / "context.tar").open("w+b") as context, asking(f"build {tag}"):
                contents = {
                    "Dockerfile": recipe,
                    "root": draft / "root",
                    f"root{archives.SITE}": Path(site.path),
                }
                archives.write(context, contents)
                context.seek(0)
                settings = {"buildargs": arguments, "platform": base.platform, "labels": {LABEL: needs.label}}
                news = list(
                    engine.api.build(
                        fileobj=context,
                        custom_context=True,
                        tag=tag,
                        rm=True,
                        forcerm=True,
                        use_config_proxy=False,
                        decode=True,
                        **settings,
                    )
                )
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if built := pulling.find(engine, tag, site.arch):
            return built
    error = next((message["error"] for message in news if "error" in message), "it gave no reason")
    log = "".join(message.get("stream", "") for message in news)
    raise Unavailable("no-image", f"The container engine cannot build {tag}: {error}", log)


def _precompile(engine: Engine, needs: Needs, base: Image, inside: Inside, site: Site, draft: Path) -> None:
    """A container cannot keep what it compiles, and Python's own images ship with no bytecode."""
    python = pythons.found(inside.minor)
    if python is None:
        return
    stdlib = draft / "root" / inside.stdlib.lstrip("/")
    if not inside.compiled:
        _copy_sources(engine, base, inside.stdlib, stdlib, draft / "stdlib.tar")
    precompile(python, stdlib, Path(site.path), needs.package)
    for source in list(stdlib.rglob("*.py")):
        source.unlink()


def _copy_sources(engine: Engine, base: Image, folder: str, target: Path, spool: Path) -> None:
    container = Container(engine, Plan(base.id, ("unused",), platform=base.platform))
    try:
        with spool.open("wb") as sink, asking(f"read {base.name}"):
            sink.writelines(engine.api.get_archive(container.id, folder)[0])
    finally:
        container.close()
    with tarfile.open(spool) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            # Only what can be imported, which also keeps every name inside the target.
            if re.fullmatch(r"(\w+/)*\w+\.py", "/".join(parts)) and member.isfile():
                path = target.joinpath(*parts)
                with contextlib.suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(source.read() if (source := archive.extractfile(member)) else b"")
                    os.utime(path, (member.mtime, member.mtime))
