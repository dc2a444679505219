"""Another architecture or CPU model under QEMU's user mode, which needs no root and no container engine."""

import contextlib
from pathlib import Path

from onnx_matrix import host, packages, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import QEMU_ARCH, host_arch
from onnx_matrix.log import Log
from onnx_matrix.packages import conda, pythons
from onnx_matrix.packages.base import Installation
from onnx_matrix.packages.bytecode import precompile
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.platforms import emulators
from onnx_matrix.platforms.base import Environment, Transport, unless_from_pypi
from onnx_matrix.platforms.process import ProcessTransport
from onnx_matrix.reasons import Reason
from onnx_matrix.requirements import Requirements, Target

_GLIBC = "2.34"
_LOADERS = {"arm64": "ld-linux-aarch64.so.1", "x86_64": "ld-linux-x86-64.so.2"}
_COMPILED = "compiled.json"


def obstacle(requirements: Requirements, target: Target) -> Unavailable | None:
    if requirements.image:
        return Unavailable(Reason.NEEDS_ENGINE, "A build that is an image needs a container engine.")
    if target.cuda or requirements.gpu:
        return Unavailable(Reason.NEEDS_NATIVE, "An emulated CPU cannot drive a GPU.")
    if not host.IS_LINUX:
        remedy = "Start a container engine such as Docker Desktop."
        return Unavailable(Reason.NO_EMULATOR, f"Plain QEMU needs a Linux host. {remedy}")
    if requirements.interpreter and target.arch != host_arch():
        remedy = f"Give the build as a wheel for {target.arch}."
        return Unavailable(
            Reason.WRONG_ARCHITECTURE, f"{requirements.interpreter} is for this machine. {remedy}"
        )
    if not emulators.obtainable(target.arch):
        return Unavailable(
            Reason.NO_EMULATOR, f"There is no QEMU for {target.arch} here. {emulators.INSTALL}"
        )
    return unless_from_pypi(requirements)


def prepare(requirements: Requirements, target: Target, log: Log) -> Environment:
    machine = wheels.Machine(target.arch, target.system, None if target.is_like_host else _GLIBC)
    if not requirements.interpreter and not wheels.is_installed(requirements, machine):
        wheels.python_for(requirements, machine)  # a release with no wheel is refused before QEMU is fetched
    qemu = emulators.emulator(target.arch, log)
    facts = emulators.facts(qemu, target)
    launch = {"qemu": str(qemu)}
    if target.is_like_host:
        # Another CPU of this architecture runs the very files that a native cell does.
        installed = packages.source_named(requirements.source).install(requirements, target, log)
    else:
        installed, prefix = _install_foreign(requirements, machine, log)
        launch["prefix"] = str(prefix)
    return Environment(
        requirements,
        target,
        "qemu",
        installed.interpreter,
        installed.site,
        installed.packages,
        facts | installed.facts,
        launch,
        emulated=True,
        cacheable=not requirements.interpreter,
    )


def _install_foreign(
    requirements: Requirements, machine: wheels.Machine, log: Log
) -> tuple[Installation, Path]:
    """Install wheels, Python and a C library for another architecture. Also return the conda prefix."""
    site = wheels.install(requirements, machine, log)
    prefix = _install_system(machine.arch, site.python, log)
    _precompile(requirements, site, prefix, log)
    python = host.python_in(prefix, site.python)
    facts = site.facts | {"libraries": _libraries(prefix)}
    return Installation(str(python), site.path, site.packages, facts), prefix


def wrapper(environment: Environment) -> list[str]:
    """Return the words that go before a command to run it under the environment's emulator."""
    arch = environment.target.arch
    words = [environment.launch["qemu"], "-cpu", environment.facts["cpu"]]
    prefix = environment.launch.get("prefix")
    cell_variables = dict(environment.target.variables)
    if "GLIBC_TUNABLES" not in cell_variables and (prefix or host.glibc() < (2, 35)):
        # With any tunable set, these C libraries misalign the heap, and under QEMU abort now and then.
        words += ["-U", "GLIBC_TUNABLES"]
    if prefix:
        root = Path(prefix, f"{QEMU_ARCH[arch]}-conda-linux-gnu", "sysroot")
        libraries = f"{prefix}/lib:{root}/lib64"
        if own_libraries := cell_variables.get("LD_LIBRARY_PATH"):
            libraries = f"{own_libraries}:{libraries}"
        # The loader is given the path itself, since QEMU's -E splits a value at each comma.
        words += ["-L", str(root), str(root / "lib64" / _LOADERS[arch]), "--library-path", libraries]
    return words


def start(environment: Environment, program: Path, memory: int) -> Transport:
    return ProcessTransport(environment, program, wrapper(environment))


def _install_system(arch: str, minor: str, log: Log) -> Path:
    subdir = host.conda_subdir(arch, "linux")
    specs = [f"python={minor}", "libstdcxx", f"sysroot_{subdir}={_GLIBC}"]
    return conda.install(f"python-{minor}", specs, subdir, log)


def _libraries(prefix: Path) -> str:
    """The foreign system's packages that can change a result."""
    listed = conda.packages(prefix) or []
    return " ".join(name for name in listed if name.startswith(("libgcc=", "libstdcxx=", "sysroot_")))


def _precompile(requirements: Requirements, site: wheels.Site, prefix: Path, log: Log) -> None:
    """Compile bytecode at this machine's speed, once. After a failure the emulated Python does so itself."""
    mark = Path(site.path).with_name(_COMPILED)
    if storage.load_cached(mark, str) == str(prefix):
        return
    with contextlib.suppress(Unavailable):
        stdlib = prefix / "lib" / f"python{site.python}"
        precompile(pythons.install(site.python, log), stdlib, Path(site.path), requirements.package)
    storage.save(mark, str(prefix))
