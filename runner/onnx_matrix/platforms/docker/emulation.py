"""This machine's QEMU as a container's entry point, for an engine that cannot emulate what is asked."""

import re
from pathlib import Path

from onnx_matrix import host, processes, scope
from onnx_matrix.host import host_arch
from onnx_matrix.platforms.docker.archives import EMULATOR
from onnx_matrix.platforms.docker.engine import Engine

_PROGRAM = f"{EMULATOR}/qemu"
_LOADER = f"{EMULATOR}/loader"


def can_lend(engine: Engine) -> bool:
    """Whether this machine's QEMU would run in the engine's containers."""
    return host.IS_LINUX and engine.arch == host_arch()


@scope.cached
def files(qemu: Path) -> dict[str, Path]:
    """List the files to copy in: QEMU, and any loader and libraries, as the image's are for another CPU."""
    listing = processes.call(["ldd", str(qemu)], timeout=30)[1]
    by_path_inside = {_PROGRAM: qemu}
    for name, path in re.findall(r"^\s*(?:(\S+) => )?(/.*) \(0x", listing, re.MULTILINE):
        is_loader = Path(path).name.startswith("ld-")
        by_path_inside[_LOADER if is_loader else f"{EMULATOR}/{Path(name or path).name}"] = Path(path)
    return by_path_inside


def command(qemu: Path, cpu: str) -> tuple[str, ...]:
    """What goes before the interpreter's absolute path."""
    loader = (_LOADER, "--library-path", EMULATOR) if _LOADER in files(qemu) else ()
    return (*loader, _PROGRAM, "-cpu", cpu)
