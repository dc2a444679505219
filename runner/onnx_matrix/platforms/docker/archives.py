"""Tar archives, which are how files reach an engine that may be on another machine."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

HOME = "/opt/onnx-matrix"
SITE = f"{HOME}/site"
PROGRAM = f"{HOME}/worker"
EMULATOR = f"{HOME}/qemu"
SCRATCH = f"{HOME}/scratch"


def _make_readable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Let anyone read the member, whatever the host's umask: the container's user owns nothing."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    member.mtime = int(member.mtime)  # as Python rounds it to see whether bytecode is fresh
    return member


def write(sink: IO[bytes], contents: Mapping[str, Path], writable: str | None = None) -> None:
    """Write an archive. `contents` maps its names to files and folders; `writable` names an empty folder."""
    with tarfile.open(fileobj=sink, mode="w", dereference=True) as archive:
        for name, path in contents.items():
            archive.add(path, name.lstrip("/"), filter=_make_readable)
        if writable:
            folder = tarfile.TarInfo(writable.lstrip("/"))
            folder.type = tarfile.DIRTYPE
            folder.mode = 0o1777
            archive.addfile(folder)


def for_container(contents: Mapping[str, Path]) -> bytes:
    sink = io.BytesIO()
    write(sink, contents, writable=SCRATCH)
    return sink.getvalue()
