"""Our own images: a base, plus wheels that were installed on this machine."""

import contextlib
import json
import os
import re
import shutil
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import DOCKER_ARCH
from onnx_matrix.log import Log
from onnx_matrix.packages import pythons
from onnx_matrix.packages.bytecode import precompile
from onnx_matrix.packages.pypi.wheels import Site
from onnx_matrix.platforms.docker import archives, registry
from onnx_matrix.platforms.docker.container import Container, Plan
from onnx_matrix.platforms.docker.engine import LABEL, Engine, asking
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.platforms.docker.survey import Inside
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements

_DEFAULT_BASE = "python:{python}-slim-bookworm"


def base_name(requirements: Requirements, arch: str, minor: str) -> str:
    template = os.environ.get("ONNX_MATRIX_BASE_IMAGE") or _DEFAULT_BASE
    for name, value in (("arch", DOCKER_ARCH[arch]), ("python", minor), ("recipe", requirements.recipe)):
        template = template.replace(f"{{{name}}}", value)
    return template


def build(
    engine: Engine, requirements: Requirements, base: Image, inside: Inside, site: Site, log: Log
) -> Image:
    """Return an image of the base plus the site. Its tag names all that goes in, so it is built once."""
    settings = recipe_settings(requirements.recipe)
    installed = Path(site.path).parent.name
    key = storage.digest(settings, base.id, base.platform, installed, site.packages, site.facts)
    readable = re.sub(r"[^\w.]+", "-", f"{requirements.label} {site.arch}", flags=re.ASCII)
    tag = f"{LABEL}:{readable[:100]}-{key[:16]}"
    with storage.locked(f"image-{installed}"):
        if built := registry.find(engine, tag, site.arch):
            return built
        log(f"Building the image of {requirements.label} for {site.arch} on {base.name}")
        draft = storage.scratch_path()
        (draft / "root").mkdir(parents=True)
        try:
            _precompile(engine, requirements, base, inside, site, draft)
            contents = {archives.SITE: Path(site.path)}
            for path in (draft / "root").rglob("*.pyc"):
                contents[path.relative_to(draft / "root").as_posix()] = path
            with (draft / "layer.tar").open("w+b") as layer:
                archives.write(layer, contents)
                layer.seek(0)
                label = f"LABEL {LABEL}={json.dumps(requirements.label)}"
                _commit(engine, base, layer, [*settings, label], tag)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if built := registry.find(engine, tag, site.arch):
            return built
    raise Unavailable(Reason.NO_IMAGE, f"{tag} was removed as soon as it was built.")


def recipe_settings(recipe: str) -> list[str]:
    """The instructions that follow the recipe's one COPY. Each changes a setting and no file."""
    text = (storage.shipped("images") / recipe / "Dockerfile").read_text()
    lines = text.partition("\nCOPY root/ /\n")[2].splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _commit(engine: Engine, base: Image, layer: IO[bytes], settings: list[str], tag: str) -> None:
    """Add a layer and settings to the base.

    The API's builder is not used: with the containerd image store it takes the engine's own architecture
    whatever is asked (github.com/moby/moby/issues/47823), and it calls every credential helper.
    """
    container = Container(engine, Plan(base.id, platform=base.platform))
    with contextlib.closing(container), asking(f"build {tag}"):
        engine.api.put_archive(container.id, "/", layer)
        # The settings are applied to what is passed here, and may extend the base's variables.
        config = engine.api.inspect_container(container.id)["Config"]
        engine.api.commit(container.id, *tag.split(":"), changes="\n".join(settings), conf=config)


def _precompile(
    engine: Engine, requirements: Requirements, base: Image, inside: Inside, site: Site, draft: Path
) -> None:
    """Compile bytecode for the image: a container cannot keep its own, and Python's images have none."""
    python = pythons.find(inside.minor)
    if python is None:
        return
    stdlib = draft / "root" / inside.stdlib.lstrip("/")
    if not inside.compiled:
        _copy_sources(engine, base, inside.stdlib, stdlib, draft / "stdlib.tar")
    precompile(python, stdlib, Path(site.path), requirements.package)


def _copy_sources(engine: Engine, base: Image, folder: str, target: Path, spool: Path) -> None:
    container = Container(engine, Plan(base.id, platform=base.platform))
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
                    source = archive.extractfile(member)
                    path.write_bytes(source.read() if source else b"")
                    os.utime(path, (member.mtime, member.mtime))
