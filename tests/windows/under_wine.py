"""Runs pytest in a Windows Python under Wine, for `nox -s tests-windows`."""

import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from onnx_matrix import processes
from onnx_matrix.errors import Unavailable
from onnx_matrix.packages import pythons
from onnx_matrix.platforms import wine
from onnx_matrix.platforms.wine import installations
from onnx_matrix.requirements import Requirements, Target
from tests.windows import forwarders

_ROOT = Path(__file__).absolute().parents[2]
# Later ones ask WMI about the machine, which ends them under Wine 8.
_PYTHON = "3.11"
_NOT_COPIED = shutil.ignore_patterns(".*", "__pycache__")
_LAST_OUTPUT_WITHIN = 5


def obstacle() -> Unavailable | None:
    """Fetch Wine if need be, and return why it cannot be had if it cannot."""
    if found := wine.obstacle(Requirements("pytest", "pytest", None), Target("x86_64", os="windows")):
        return found
    try:
        installations.install(print)
    except Unavailable as failure:
        return failure
    return None


def run_pytest(folder: Path, arguments: Sequence[str]) -> int:
    """Put a Windows environment and a copy of the project in `folder`, and return pytest's exit code.

    The copy keeps pytest's bytecode, which holds paths, apart from that of the host.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Wine is ended too
    project = folder / "project"
    venv = folder / "venv"
    _copy_project(project)
    _install(project, venv / "Lib/site-packages")
    with wine.windows_python(_PYTHON, print) as python:
        env = python.env | {"ONNX_MATRIX_CACHE": str(folder / "cache")}
        if code := _run([*python.command, "-m", "venv", "--without-pip", str(venv)], env, folder):
            return code
        pytest = [python.command[0], str(venv / "Scripts/python.exe"), "-m", "pytest"]
        return _run([*pytest, "-o", f"cache_dir={folder / 'pytest'}", *arguments], env, project)


def _copy_project(project: Path) -> None:
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(_ROOT, project, ignore=_NOT_COPIED)


def _install(project: Path, site: Path) -> None:
    """Install Windows wheels and compile their bytecode with the host's tools, which are faster."""
    command = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--target", str(site)]
    command += ["--python", str(pythons.install(_PYTHON, print)), "--python-platform", "windows"]
    subprocess.run([*command, "-e", ".", "--group", "tests"], cwd=project, check=True)
    _supply_random_numbers(site)


def _supply_random_numbers(site: Path) -> None:
    """Add a library that Wine 8 lacks, without which nothing written in Rust loads: pydantic, or uv."""
    library = forwarders.library("ProcessPrng", "advapi32.SystemFunction036")
    (site / "bin/bcryptprimitives.dll").write_bytes(library)  # beside uv.exe
    line = r"import os, sys; os.add_dll_directory(sys.prefix + r'\Lib\site-packages\bin')"
    (site / "wine.pth").write_text(f"{line}\n")


def _run(command: list[str], env: dict[str, str], cwd: Path) -> int:
    """Run a Windows program, and pass on what it prints. Python does not start if that goes to a file."""
    reading_end, writing_end = os.pipe()
    process = processes.spawn(
        command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=writing_end, stderr=writing_end
    )
    os.close(writing_end)
    printer = threading.Thread(target=_pass_on, args=(reading_end,), daemon=True)
    printer.start()
    try:
        return process.wait()
    finally:
        processes.kill(process)
        printer.join(_LAST_OUTPUT_WITHIN)  # a process that left the group can hold the pipe open


def _pass_on(descriptor: int) -> None:
    with open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(4096):
            os.write(1, chunk)
