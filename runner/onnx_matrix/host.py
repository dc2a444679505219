"""The system and the architecture of this machine."""

import functools
import os
import platform
import sys

ARCHITECTURES = {
    "x86_64": "x86_64",
    "x86-64": "x86_64",
    "x86": "x86_64",
    "x64": "x86_64",
    "amd64": "x86_64",
    "arm64": "arm64",
    "aarch64": "arm64",
}
_SYSTEMS = {"darwin": "macos", "win32": "windows"}


def arch_named(machine: str) -> str:
    """Our name for what `platform.machine()` says."""
    return ARCHITECTURES.get(machine.lower(), machine.lower())


def host_system() -> str:
    """Return `linux`, `macos` or `windows`; for any other system, Python's name."""
    return _SYSTEMS.get(sys.platform, sys.platform)


@functools.cache
def host_arch() -> str:
    """The hardware's architecture, also for an Intel Python that Rosetta runs on Apple silicon."""
    arch = arch_named(platform.machine())
    if sys.platform == "darwin" and arch == "x86_64" and _is_translated():
        return "arm64"
    return arch


def _is_translated() -> bool:
    """An Intel Mac lacks this key, and sysctl then prints nothing."""
    import subprocess

    env = {"PATH": f"{os.environ.get('PATH', '')}:/usr/sbin"}  # cron's PATH lacks sysctl's folder
    try:
        command = ["sysctl", "-n", "sysctl.proc_translated"]
        answer = subprocess.run(command, capture_output=True, env=env, check=False)
    except OSError:
        return False
    return answer.stdout.strip() == b"1"
