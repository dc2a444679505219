"""What is inside an image, and how its Python can be started, both learnt by running it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import msgspec

from onnx_matrix import host, scope, storage, versions
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import ARCHITECTURES
from onnx_matrix.log import Log
from onnx_matrix.platforms import emulators
from onnx_matrix.platforms.docker import archives, emulation
from onnx_matrix.platforms.docker.container import NOBODY, Container, Plan, output_of
from onnx_matrix.platforms.docker.engine import Engine
from onnx_matrix.platforms.docker.registry import Image
from onnx_matrix.reasons import Reason
from onnx_matrix.record import Record
from onnx_matrix.requirements import Target

_SCRIPT = Path(__file__).with_name("inside.py")
_SCRIPT_INSIDE = f"{archives.HOME}/query.py"
SCRIPT_SECONDS = 120
# An older QEMU shows an arm64 program the real /proc/cpuinfo, on which newer runtimes crash.
_RECENT_QEMU = (8, 2)


class Inside(Record):
    """What inside.py reports."""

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


class Launcher(Record):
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


class Survey(Record):
    launcher: Launcher
    inside: Inside


@scope.cached
def _known_surveys() -> dict[str, Survey]:
    return {}


def survey_image(engine: Engine, image: Image, target: Target, own: bool, log: Log) -> Survey:
    """Survey an image, or load an earlier survey. Raises `Unavailable`.

    `own` says that it is the user's image, and not a base.
    """
    asked = (engine.identity, image.id, target.arch, target.cpu, own, storage.file_digest(_SCRIPT))
    key = storage.digest(asked, engine.local, host.cpu_facts())
    memo = storage.cache_root() / "surveys" / key
    with storage.locked(f"survey-{key[:16]}"):
        surveyed = _known_surveys().get(key) or storage.load_cached(memo, Survey)
        if surveyed is None or (
            surveyed.launcher.lent_qemu and not Path(surveyed.launcher.lent_qemu).exists()
        ):
            surveyed = _survey(engine, image, target, own, log)
            # Another machine's CPU, and an engine's emulator, can change with no sign of it here.
            if engine.local and not surveyed.launcher.engine_emulator:
                storage.save(memo, surveyed)
        _known_surveys()[key] = surveyed
    return surveyed


def _survey(engine: Engine, image: Image, target: Target, own: bool, log: Log) -> Survey:
    is_root = image.user.partition(":")[0] in ("", "0", "root")
    user = image.user if own and not is_root else NOBODY
    launcher = Launcher(_python_in(engine, image), user)
    if engine.arch != target.arch or target.cpu:
        launcher = _with_emulator(engine, image, target, launcher, log)
    if own and not launcher.lent_qemu and _is_wrapper(image.entry_point):
        wrapped = replace(launcher, python="python3", entry_point=image.entry_point)
        inside, _ = _look_inside(engine, image, wrapped, own)
        if inside:
            return _require_arch(Survey(wrapped, inside), image, target)
    if not launcher.python:
        raise Unavailable(Reason.NO_PYTHON, f"{image.name} has no python3 or python on its PATH.")
    inside, log_tail = _look_inside(engine, image, launcher, own)
    if inside:
        return _require_arch(Survey(launcher, inside), image, target)
    # The file is there, so what is missing is the shell that the init process tries on a foreign program.
    if re.search("Invalid ELF image|[Ee]xec format error|exec .* failed: No such file", log_tail):
        raise Unavailable(Reason.WRONG_ARCHITECTURE, f"{image.name} is not for {target.arch}.", log_tail)
    last = log_tail.strip().rpartition("\n")[2]
    if "unable to find CPU model" in log_tail:
        raise Unavailable(
            Reason.NO_SUCH_CPU, f"The engine's QEMU has no {target.arch} CPU '{launcher.cpu}'.", log_tail
        )
    detail = (
        f"{launcher.python} in {image.name} does not run as Python 3.8 or later for the user {user}: {last}"
    )
    raise Unavailable(Reason.NO_PYTHON, detail, log_tail)


def _require_arch(surveyed: Survey, image: Image, target: Target) -> Survey:
    arch = ARCHITECTURES.get(surveyed.inside.machine, surveyed.inside.machine)
    if arch != target.arch:
        raise Unavailable(Reason.WRONG_ARCHITECTURE, f"{image.name} is for {arch}, not {target.arch}.")
    return surveyed


def _is_wrapper(entry_point: tuple[str, ...]) -> bool:
    """Whether it is a script that sets things up and runs its arguments, and not an application."""
    last = PurePosixPath(entry_point[-1]).name if entry_point else ""
    return "entrypoint" in last.lower() or last.endswith(".sh")


def _python_in(engine: Engine, image: Image) -> str:
    """Return the path of the image's Python, or nothing. QEMU would not search PATH for it."""
    folders = [folder.rstrip("/") for folder in image.path.split(":") if folder.startswith("/")]
    paths = (f"{folder}/{name}" for name in ("python3", "python") for folder in folders)
    container = Container(engine, Plan(image.id, platform=image.platform))
    try:
        return next(filter(container.has_file, paths), "")
    finally:
        container.close()


def _with_emulator(engine: Engine, image: Image, target: Target, launcher: Launcher, log: Log) -> Launcher:
    """Add an emulator to the launcher: the engine's if it serves, or else this machine's QEMU."""
    cpu = emulators.cpu_model(target)
    if engine.arch != target.arch and launcher.python:
        # With this variable set, a QEMU that the kernel starts prints its version and nothing else.
        plan = launcher.plan(image.id, image.platform, "-I", "-S", "-c", "print('ran')")
        printed = output_of(engine, replace(plan, env={"QEMU_VERSION": "1"}), SCRIPT_SECONDS)[0]
        if chosen := with_engines_emulator(printed, launcher, target, emulation.can_lend(engine)):
            return chosen
    if not emulation.can_lend(engine):
        remedy = "Set up its QEMU (binfmt_misc), or run from a Linux machine of the engine's architecture."
        raise Unavailable(
            Reason.NO_EMULATOR, f"The container engine cannot emulate {target.arch} {cpu}. {remedy}"
        )
    qemu = emulators.emulator(target.arch, log)
    emulators.facts(qemu, target)  # refuses a CPU model that it lacks
    return replace(launcher, cpu=cpu, lent_qemu=str(qemu))


def with_engines_emulator(
    printed: str, launcher: Launcher, target: Target, can_lend: bool
) -> Launcher | None:
    """Return a launcher that uses the engine's emulator, if what it `printed` shows one that serves."""
    if qemu := re.search(r"qemu-\S+ version (\d+\.\d+[\d.]*)", printed):
        if can_lend and versions.numbers(qemu[1]) < _RECENT_QEMU:
            return None
        return replace(launcher, cpu=emulators.cpu_model(target), engine_emulator=f"QEMU {qemu[1]}")
    # Rosetta, for one, would ignore the CPU model without a word.
    if printed.strip() == "ran" and not target.cpu:
        return replace(launcher, engine_emulator="the engine's own")
    return None


def script_plan(image: Image, launcher: Launcher, script: Path, *flags: str) -> Plan:
    plan = launcher.plan(image.id, image.platform, *flags, _SCRIPT_INSIDE)
    return replace(plan, files={**plan.files, _SCRIPT_INSIDE: script})


def _look_inside(engine: Engine, image: Image, launcher: Launcher, own: bool) -> tuple[Inside | None, str]:
    """Run inside.py in the image. Return its answer, or None and the end of the log."""
    flags = ("-B",) if own else ("-B", "-I", "-S")
    printed, status = output_of(engine, script_plan(image, launcher, _SCRIPT, *flags), SCRIPT_SECONDS)
    for line in printed.splitlines():
        if line.startswith('{"inside": '):
            return msgspec.convert(json.loads(line)["inside"], Inside), ""
    return None, status.log_tail or f"exit code {status.code}"
