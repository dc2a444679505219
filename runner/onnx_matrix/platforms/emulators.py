"""A QEMU user-mode emulator: the one on PATH where it serves, or else one that is fetched."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from onnx_matrix import processes, scope, versions
from onnx_matrix.cell import DEFAULT_ARM_CPU
from onnx_matrix.errors import Unavailable, nearest
from onnx_matrix.host import QEMU_ARCH, host_arch
from onnx_matrix.log import Log
from onnx_matrix.packages import conda, debian, seals
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Target

_DEFAULT_CPU = {"arm64": DEFAULT_ARM_CPU, "x86_64": "Haswell"}
# Before 8.2 an arm64 program reads the host's /proc/cpuinfo, on which ONNX Runtime 1.28 and later
# crash. Before 7.2 there is no AVX, and asking for it is only a warning.
_OLDEST = {"arm64": (8, 2), "x86_64": (7, 2)}
_FROM_CONDA = ("qemu", ["qemu-execve-aarch64>=10"], "linux-64")
INSTALL = "Install QEMU's user mode (`qemu-user` in Debian, Ubuntu, Fedora and Arch)."


def cpu_model(target: Target) -> str:
    return target.cpu or _DEFAULT_CPU[target.arch]


def emulator(arch: str, log: Log, *, static: bool = False) -> Path:
    """Return a QEMU for the architecture, fetching one if need be. Raises `Unavailable`.

    A `static` one needs no library of the host's, so it runs in any container.
    """
    if present := at_hand(arch, static=static):
        return present
    failure = Unavailable(Reason.NO_EMULATOR, f"There is no QEMU for {arch} here.")
    for fetch in _sources(arch, static):
        try:
            fetched = fetch(log)
        except Unavailable as cause:
            failure = cause
        else:
            if _usable(fetched, arch):
                return fetched
    # An old one still runs most releases, and those that it cannot start are `unavailable`.
    if old := next((path for path in _on_path(arch, static) if _usable(path, arch)), None):
        return old
    raise Unavailable(Reason.NO_EMULATOR, f"{failure.detail} {INSTALL}", failure.log)


def at_hand(arch: str, *, static: bool = False) -> Path | None:
    """The emulator that `emulator` would give without fetching anything."""
    candidates = _on_path(arch, static)
    prefix = conda.location(*_FROM_CONDA)
    if _conda_has(arch) and not static and seals.is_whole(prefix):
        candidates.append(prefix / "bin" / "qemu-execve-aarch64")
    unpacked = debian.location(f"qemu-{QEMU_ARCH[arch]}")
    if seals.is_whole(unpacked.parent):
        candidates.append(unpacked)
    return next((path for path in candidates if _numbers(path) >= _OLDEST[arch]), None)


def obtainable(arch: str) -> bool:
    """Whether there is one here, or somewhere to fetch one from."""
    return bool(_sources(arch, False)) or any(_usable(path, arch) for path in _on_path(arch, False))


def _conda_has(arch: str) -> bool:
    return (arch, host_arch()) == ("arm64", "x86_64")


def _sources(arch: str, static: bool) -> list[Callable[[Log], Path]]:
    name = f"qemu-{QEMU_ARCH[arch]}"
    # From Debian 13 on, `qemu-user` holds the static programs, and the other package only links to them.
    packages = [("qemu-user-static", f"usr/bin/{name}-static"), ("qemu-user", f"usr/bin/{name}")]
    sources: list[Callable[[Log], Path]] = []
    if _conda_has(arch) and not static:
        sources.append(lambda log: conda.install(*_FROM_CONDA, log) / "bin" / "qemu-execve-aarch64")
    if debian.usable():
        sources.append(lambda log: debian.install(name, packages, log))
    return sources


def _on_path(arch: str, static: bool) -> list[Path]:
    name = f"qemu-{QEMU_ARCH[arch]}"
    names = [f"{name}-static"] if static else [name, f"{name}-static"]
    return [Path(program).resolve() for program in map(shutil.which, names) if program]


def _usable(path: Path, arch: str) -> bool:
    """Whether it runs. An x86 one must also have AVX, or it would run other kernels than its CPU model's."""
    return _numbers(path) >= (_OLDEST[arch] if arch == "x86_64" else (1,))


@scope.cached
def version(path: Path) -> str:
    """Return QEMU's version, such as `10.2.2`; empty if the program does not run."""
    code, output = processes.call([str(path), "--version"], timeout=30)
    match = re.search(r"version (\d+(?:\.\d+)+)", output)
    return match[1] if match and not code else ""


def _numbers(path: Path) -> tuple[int, ...]:
    return versions.numbers(version(path))


@scope.cached
def cpu_models(path: Path) -> tuple[str, ...]:
    _, output = processes.call([str(path), "-cpu", "help"], timeout=30)
    listing = output.partition("Recognized CPUID flags")[0]
    return tuple(re.findall(r"^(?:x86 | +)(\S+)", listing, re.MULTILINE))


def facts(path: Path, target: Target) -> dict[str, str]:
    """What to record of a run under this emulator. Raises `Unavailable` if it lacks the CPU model."""
    cpu = cpu_model(target)
    model = cpu.partition(",")[0]  # features may follow, as in `Haswell,-fma`
    if model not in cpu_models(path):
        remedy = nearest(model, cpu_models(path))
        raise Unavailable(
            Reason.NO_SUCH_CPU, f"QEMU {version(path)} has no {target.arch} CPU '{model}'. {remedy}"
        )
    return {"cpu": cpu, "emulator": f"QEMU {version(path)}"}
