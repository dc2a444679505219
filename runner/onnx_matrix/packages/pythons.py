"""An interpreter of a given minor version for this machine: found here, or fetched from conda-forge."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from onnx_matrix import host, processes, scope
from onnx_matrix.host import arch_named, host_arch
from onnx_matrix.log import Log

# The first two have wheels for the most releases, so the fewest interpreters are needed.
PREFERRED = ("3.11", "3.12", "3.10", "3.13", "3.14", "3.9", "3.8")
_PROBE = (
    "import ctypes, hashlib, platform, sys, sysconfig;"
    "print('%d.%d' % sys.version_info[:2], platform.python_implementation(),"
    " bool(sysconfig.get_config_var('Py_GIL_DISABLED')), platform.machine())"
)


def _candidates(minor: str) -> Iterator[Path]:
    home = Path.home()
    pyenv = Path(os.environ.get("PYENV_ROOT") or home / ".pyenv")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or home / ".local/share/uv/python")
    for folder, pattern in ((pyenv / "versions", f"{minor}.*"), (uv, f"cpython-{minor}.*")):
        if os.access(folder, os.R_OK):
            for prefix in sorted(folder.glob(pattern), reverse=True):
                yield host.python_in(prefix, minor)
    on_path = shutil.which(f"python{minor}")
    if on_path and "shims" not in Path(on_path).parts:
        yield Path(on_path).resolve()


@scope.cached
def find(minor: str) -> Path | None:
    """Return an interpreter that is on this machine already. ONNX_MATRIX_PYTHONS=conda looks for none."""
    if os.environ.get("ONNX_MATRIX_PYTHONS") == "conda":
        return None
    if _is_running(minor):
        return Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    return next((python for python in _candidates(minor) if _serves(python, minor)), None)


def _is_running(minor: str) -> bool:
    """Whether the interpreter that runs this code can run a native cell of that minor version."""
    same_minor = minor == f"{sys.version_info.major}.{sys.version_info.minor}"
    free_threaded = "t" in getattr(sys, "abiflags", "")
    return same_minor and not free_threaded and arch_named(platform.machine()) == host_arch()


def _serves(python: Path, minor: str) -> bool:
    """Whether it starts, and is an ordinary CPython of that version for this machine's hardware."""
    answer = processes.call([str(python), "-I", "-S", "-c", _PROBE], timeout=30)[1].split()
    return answer[:-1] == [minor, "CPython", "False"] and arch_named(answer[-1]) == host_arch()


def ranked(minors: list[str]) -> list[str]:
    """Sort minor versions, the most preferred first."""
    preferred = [minor for minor in PREFERRED if minor in minors]
    return preferred + [minor for minor in minors if minor not in PREFERRED]


def best_of(minors: list[str]) -> str:
    """Choose among minor versions. One that is on this machine wins, since a fetch takes time."""
    choices = ranked(minors)
    return next((minor for minor in choices if find(minor)), choices[0])


def install(minor: str, log: Log, *, check: bool = True) -> Path:
    """Return an interpreter of that minor version, fetching one if this machine has none."""
    if python := find(minor):
        return python
    from onnx_matrix.packages import conda

    subdir = host.conda_subdir(host_arch())
    prefix = conda.install(f"python-{minor}", [f"python={minor}"], subdir, log, check=check)
    return host.python_in(prefix, minor)
