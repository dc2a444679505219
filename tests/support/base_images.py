"""Base images made on the spot from conda-forge's packages, so that no test needs a registry."""

import hashlib
import io
import json
import re
import tarfile
import tempfile
from pathlib import Path

from onnx_matrix import host, storage
from onnx_matrix.host import ARCHITECTURES, DOCKER_ARCH
from onnx_matrix.packages import conda

# The newest Python for which ONNX Runtime 1.14.1 has wheels.
PYTHON = "3.10"
REPOSITORY = "onnx-matrix-test"
TEMPLATE = f"{REPOSITORY}:base-{{arch}}"
_UNUSED = re.compile(
    r"(__pycache__|/gconv|/locale|/idlelib|/ensurepip|/site-packages/.*|/config-3[^/]*|\.[ao])$"
)


def base_image(api, arch, label=None):
    """Laid out like python:3.10-slim: Python in /usr/local, with no bytecode. `label` may tell a lie."""
    name = TEMPLATE.format(arch=DOCKER_ARCH[arch]) + (f"-as-{label}" if label else "")
    with storage.locked(f"test-base-{arch}"):
        if not api.images(name):
            with tempfile.TemporaryFile() as layer:
                _write_root(layer, arch)
                _load(api, name, DOCKER_ARCH[label or arch], layer)
    return name


def base_layer(docker_arch):
    """The files of `base_image`, for a registry to serve."""
    layer = io.BytesIO()
    _write_root(layer, ARCHITECTURES[docker_arch])
    return layer.getvalue()


def derived_image(api, name, dockerfile, files):
    """`files` maps names in the build's context to their text, or to a path."""
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w", dereference=True) as archive:
        for member, content in {"Dockerfile": dockerfile, **files}.items():
            if isinstance(content, Path):
                archive.add(content, member)
            else:
                _add_bytes(archive, member, content.encode())
    context.seek(0)
    tag = f"{REPOSITORY}:{name}"
    news = list(api.build(fileobj=context, custom_context=True, tag=tag, rm=True, decode=True))
    assert not any("error" in message for message in news), news
    return tag


def _write_root(sink, arch):
    subdir = host.conda_subdir(arch, "linux")
    specs = [f"python={PYTHON}", "libstdcxx", f"sysroot_{subdir}=2.34"]
    prefix = conda.install(f"python-{PYTHON}", specs, subdir, print)
    sysroot = next(prefix.glob("*-conda-linux-gnu/sysroot"))

    def wanted(member):
        member.mtime = int(member.mtime)
        return None if _UNUSED.search(member.name) else member

    with tarfile.open(fileobj=sink, mode="w") as archive:
        for library in [*sysroot.glob("lib64/*.so*"), *prefix.glob("lib/lib[gs]*.so*")]:
            if "san." not in library.name:
                archive.add(library, f"lib64/{library.name}", filter=wanted)
        for library in prefix.glob("lib/*.so*"):
            if not re.match(r"lib(\w+san|icu|tcl|tk|python|stdc)", library.name):
                archive.add(library, f"usr/local/lib/{library.name}", filter=wanted)
        archive.add(prefix / f"lib/python{PYTHON}", f"usr/local/lib/python{PYTHON}", filter=wanted)
        archive.add(prefix / f"bin/python{PYTHON}", "usr/local/bin/python3", filter=wanted)
        link = tarfile.TarInfo("lib")
        link.type, link.linkname = tarfile.SYMTYPE, "lib64"
        archive.addfile(link)


def _load(api, name, arch, layer):
    """`docker import` would label the image with the engine's architecture."""
    size = layer.tell()
    layer.seek(0)
    config = {
        "architecture": arch,
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/bin"]},
        "history": [{"created_by": "a test"}],
        "rootfs": {
            "type": "layers",
            "diff_ids": [f"sha256:{hashlib.file_digest(layer, 'sha256').hexdigest()}"],
        },
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tempfile.TemporaryFile() as saved:
        with tarfile.open(fileobj=saved, mode="w") as archive:
            _add_bytes(archive, "config.json", json.dumps(config).encode())
            _add_bytes(archive, "manifest.json", json.dumps(manifest).encode())
            member = tarfile.TarInfo("layer.tar")
            member.size = size
            layer.seek(0)
            archive.addfile(member, layer)
        saved.seek(0)
        news = list(api.load_image(saved))
    assert not any("error" in message for message in news), news


def _add_bytes(archive, name, data):
    member = tarfile.TarInfo(name)
    member.size, member.mode = len(data), 0o755
    archive.addfile(member, io.BytesIO(data))
