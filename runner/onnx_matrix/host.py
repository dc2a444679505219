"""The architecture of this machine."""

import functools
import platform

ARCHITECTURES = {
    "x86_64": "x86_64",
    "x86-64": "x86_64",
    "x86": "x86_64",
    "x64": "x86_64",
    "amd64": "x86_64",
    "arm64": "arm64",
    "aarch64": "arm64",
}


@functools.cache
def host_arch() -> str:
    machine = platform.machine().lower()
    return ARCHITECTURES.get(machine, machine)
