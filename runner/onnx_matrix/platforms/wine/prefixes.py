"""The Windows folder and registry that Wine runs programs in: made once, and copied for each user of it."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import processes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.log import Log
from onnx_matrix.packages import seals
from onnx_matrix.platforms.wine.installations import Wine
from onnx_matrix.reasons import Reason
from onnx_matrix.worker.wine import server

# Wine would offer to download the first two, write menu entries, and print a long dump of each crash.
_NEVER_LOADED = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
# Microsoft's own libraries, which lie beside Python. NumPy 2 needs functions that Wine's lack.
_NATIVE = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1=n,b"
OVERRIDES = f"{_NEVER_LOADED};{_NATIVE}"
# No runtime needs the services or a desktop. They are slow to start, and leave their process group.
_BACKGROUND = "services.exe,explorer.exe="
_SETUP_STEPS = (["wineboot", "--init"], ["winecfg", "-v", "win10"])
_SETUP_SECONDS = 600


def variables(wine: Wine, overrides: str = f"{OVERRIDES};{_BACKGROUND}") -> dict[str, str]:
    """Return what every command of this Wine needs. In another locale it garbles paths that are not ASCII."""
    needed = {"WINEDEBUG": "-all", "LC_ALL": "C.UTF-8", "WINEDLLOVERRIDES": overrides}
    if wine.libraries:
        needed["LD_LIBRARY_PATH"] = wine.libraries
    return needed


def provide(wine: Wine, log: Log) -> Path:
    """Return the folder that `server.copy_prefix` copies, made first if absent or known to be damaged."""
    key = storage.digest(wine.loader, wine.version)[:8]
    folder = storage.cache_root() / "tools" / f"wine-prefix-win-64-{key}"
    if not seals.is_whole(folder, check=False):
        with storage.locked(folder.name):
            if not seals.is_whole(folder):
                log(f"Setting up Wine {wine.version}")
                _create(wine, folder)
    os.utime(folder)  # `cache prune` goes by the time of last use
    return folder


@contextlib.contextmanager
def private_copy(wine: Wine, folder: Path) -> Iterator[dict[str, str]]:
    """Copy the prefix, start its server, and give all the variables for a program that is to run there."""
    with _temporary_home() as home:
        env = dict(os.environ) | variables(wine) | server.variables_for(str(home))
        server.copy_prefix(str(folder), env["WINEPREFIX"])
        with _running_server(wine, env):
            yield env


def _create(wine: Wine, folder: Path) -> None:
    with _temporary_home() as home:
        # None of the shell's variables: the prefix must not depend on them, nor reach a display.
        env = {"PATH": os.defpath} | variables(wine, _NEVER_LOADED) | server.variables_for(str(home))
        prefix = Path(env["WINEPREFIX"])
        prefix.mkdir()
        with _running_server(wine, env) as running:
            for step in _SETUP_STEPS:
                _run_step(wine, step, env, home / "setup.log")
            running.terminate()  # it saves the registry
            running.wait()
        made = home / "made"
        made.mkdir()
        (prefix / "drive_c/windows").rename(made / "windows")
        for name in server.REGISTRY:
            (prefix / name).rename(made / name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with seals.changing(folder):
            shutil.rmtree(folder, ignore_errors=True)
            made.rename(folder)
            seals.store(seals.take(folder))


def _run_step(wine: Wine, step: list[str], env: dict[str, str], log_file: Path) -> None:
    """Run one of Wine's programs. Its output goes to a file, since services would keep a pipe open."""
    with log_file.open("wb") as output:
        process = processes.spawn(
            [wine.loader, *step], env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_SETUP_SECONDS)
    processes.kill(process)
    if code := process.wait():
        printed = log_file.read_text(errors="replace")
        last = printed.strip().rpartition("\n")[2] or f"exit code {code}"
        detail = f"Wine {wine.version} cannot set itself up with {step[0]}: {last}"
        raise Unavailable(Reason.EMULATOR_FAILED, detail, printed)


@contextlib.contextmanager
def _temporary_home() -> Iterator[Path]:
    home = storage.scratch_path()
    home.mkdir()
    try:
        yield home
    finally:
        shutil.rmtree(home, ignore_errors=True)


@contextlib.contextmanager
def _running_server(wine: Wine, env: dict[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    running = server.start(wine.server, env, processes.spawn)
    try:
        yield running
    finally:
        processes.kill(running)
        running.wait()
        server.end_programs(env["WINEPREFIX"])
