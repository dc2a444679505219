"""What is inside an image, and how its Python can be started, both found by running it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec

from onnx_matrix import processes, scope, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import ARCHITECTURES
from onnx_matrix.log import Log
from onnx_matrix.platforms import emulators
from onnx_matrix.platforms.docker import archives, emulation
from onnx_matrix.platforms.docker.container import NOBODY, Container, Plan, output_of
from onnx_matrix.platforms.docker.engine import Engine
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.requirements import Target

_SCRIPT = Path(__file__).with_name("inside.py")
_SCRIPT_INSIDE = f"{archives.HOME}/query.py"
TIMEOUT = 120
# An older QEMU shows an arm64 program the real /proc/cpuinfo, on which newer runtimes crash.
_RECENT_QEMU = (8, 2)


@dataclass(frozen=True)
class Inside:
    machine: str
    minor: str
    glibc: str
    stdlib: str
    compiled: bool
    """Whether the standard library has its bytecode."""
    cpu: dict[str, str]
    packages: tuple[str, ...]

    @property
    def glibc_minor(self) -> int:
        """The N of glibc 2.N; 0 for another C library."""
        return int(self.glibc.split(".")[1]) if self.glibc else 0


@dataclass(frozen=True)
class Way:
    """How to start an image's Python."""

    python: str
    user: str
    entry_point: tuple[str, ...] = ()
    cpu: str = ""
    """The CPU model, where a QEMU runs it."""
    lent_qemu: str = ""
    """The path of this machine's QEMU, where that is the entry point."""
    engine_emulator: str = ""

    def plan(self, image: str, platform: str | None, *arguments: str) -> Plan:
        """Plan a container that runs the image's Python with these arguments."""
        return self.wrap(image, platform, [self.python, *arguments])

    def wrap(self, image: str, platform: str | None, command: Sequence[str]) -> Plan:
        """Plan a container that runs the command, behind any entry point and emulator."""
        plan = Plan(image, (*self.entry_point, *command), self.user, platform)
        if self.lent_qemu:
            qemu = Path(self.lent_qemu)
            emulated = (*emulation.command(qemu, self.cpu), *plan.command)
            return replace(plan, command=emulated, files=emulation.files(qemu))
        if self.cpu:
            return replace(plan, env={"QEMU_CPU": self.cpu})
        return plan


@dataclass(frozen=True)
class Survey:
    way: Way
    inside: Inside


@scope.cached
def _surveyed() -> dict[str, Survey]:
    return {}


def survey(engine: Engine, image: Image, target: Target, own: bool, log: Log) -> Survey:
    """`own` is for the user's image, as opposed to a base. Raises `Unavailable`."""
    asked = (engine.identity, image.id, target.arch, target.cpu, own, storage.file_digest(_SCRIPT))
    key = storage.digest(asked, engine.local, processes.cpu_facts())
    memo = storage.cache_root() / "surveys" / key
    with storage.locked(f"survey-{key[:16]}"):
        found = _surveyed().get(key) or storage.load_cached(memo, Survey)
        if found is None or (found.way.lent_qemu and not Path(found.way.lent_qemu).exists()):
            found = _survey(engine, image, target, own, log)
            # Another machine's CPU, and an engine's emulator, can change with no sign of it here.
            if engine.local and not found.way.engine_emulator:
                storage.save(memo, found)
        _surveyed()[key] = found
    return found


def _survey(engine: Engine, image: Image, target: Target, own: bool, log: Log) -> Survey:
    is_root = image.user.partition(":")[0] in ("", "0", "root")
    user = image.user if own and not is_root else NOBODY
    way = Way(_python_in(engine, image), user)
    if engine.arch != target.arch or target.cpu:
        way = _emulated(engine, image, target, way, log)
    if own and not way.lent_qemu and _is_wrapper(image.entry_point):
        wrapped = replace(way, python="python3", entry_point=image.entry_point)
        if inside := _look(engine, image, wrapped, own)[0]:
            return _checked(Survey(wrapped, inside), image, target)
    if not way.python:
        raise Unavailable("no-python", f"{image.name} has no python3 or python on its PATH.")
    inside, words = _look(engine, image, way, own)
    if inside:
        return _checked(Survey(way, inside), image, target)
    # The file is there, so what is missing is the shell that the init process tries on a foreign program.
    if re.search("Invalid ELF image|[Ee]xec format error|exec .* failed: No such file", words):
        raise Unavailable("wrong-architecture", f"{image.name} is not for {target.arch}.", words)
    last = words.strip().rpartition("\n")[2]
    if "unable to find CPU model" in words:
        raise Unavailable("no-such-cpu", f"The engine's QEMU has no {target.arch} CPU '{way.cpu}'.", words)
    detail = f"{way.python} in {image.name} does not run as Python 3.8 or later for the user {user}: {last}"
    raise Unavailable("no-python", detail, words)


def _checked(found: Survey, image: Image, target: Target) -> Survey:
    arch = ARCHITECTURES.get(found.inside.machine, found.inside.machine)
    if arch != target.arch:
        raise Unavailable("wrong-architecture", f"{image.name} is for {arch}, not {target.arch}.")
    return found


def _is_wrapper(entry_point: tuple[str, ...]) -> bool:
    """A script that sets things up and runs its arguments, as opposed to the image's own application."""
    last = PurePosixPath(entry_point[-1]).name if entry_point else ""
    return "entrypoint" in last.lower() or last.endswith(".sh")


def _python_in(engine: Engine, image: Image) -> str:
    """QEMU does not search PATH, and the image may have no shell that could."""
    folders = [folder.rstrip("/") for folder in image.path.split(":") if folder.startswith("/")]
    paths = (f"{folder}/{name}" for name in ("python3", "python") for folder in folders)
    container = Container(engine, Plan(image.id, platform=image.platform))
    try:
        return next(filter(container.has_file, paths), "")
    finally:
        container.close()


def _emulated(engine: Engine, image: Image, target: Target, way: Way, log: Log) -> Way:
    cpu = emulators.cpu_model(target)
    if engine.arch != target.arch and way.python:
        # With this variable set, a QEMU that the kernel starts prints its version and nothing else.
        plan = way.plan(image.id, image.platform, "-I", "-S", "-c", "print('ran')")
        printed = output_of(engine, replace(plan, env={"QEMU_VERSION": "1"}), TIMEOUT)[0]
        if chosen := by_the_engine(printed, way, target, emulation.can_lend(engine)):
            return chosen
    if not emulation.can_lend(engine):
        remedy = "Set up its QEMU (binfmt_misc), or run from a Linux machine of the engine's architecture."
        raise Unavailable("no-emulator", f"The container engine cannot emulate {target.arch} {cpu}. {remedy}")
    qemu = emulators.emulator(target.arch, log)
    emulators.facts(qemu, target)  # refuses a CPU model that it lacks
    return replace(way, cpu=cpu, lent_qemu=str(qemu))


def by_the_engine(printed: str, way: Way, target: Target, can_lend: bool) -> Way | None:
    """The way through the engine's own emulator, where what it `printed` shows one that serves."""
    if qemu := re.search(r"qemu-\S+ version ((\d+)\.(\d+)[\d.]*)", printed):
        if can_lend and (int(qemu[2]), int(qemu[3])) < _RECENT_QEMU:
            return None
        return replace(way, cpu=emulators.cpu_model(target), engine_emulator=f"QEMU {qemu[1]}")
    # Rosetta, for one, would ignore the CPU model without a word.
    if printed.strip() == "ran" and not target.cpu:
        return replace(way, engine_emulator="the engine's own")
    return None


def script_plan(image: Image, way: Way, script: Path, *flags: str) -> Plan:
    plan = way.plan(image.id, image.platform, *flags, _SCRIPT_INSIDE)
    return replace(plan, files={**plan.files, _SCRIPT_INSIDE: script})


def _look(engine: Engine, image: Image, way: Way, own: bool) -> tuple[Inside | None, str]:
    flags = ("-B",) if own else ("-B", "-I", "-S")
    printed, ending = output_of(engine, script_plan(image, way, _SCRIPT, *flags), TIMEOUT)
    for line in printed.splitlines():
        if line.startswith('{"inside": '):
            return msgspec.convert(json.loads(line)["inside"], Inside), ""
    return None, ending.log_tail or f"exit code {ending.code}"
