"""A script that prints what a container is really like; `survey` runs it. Runs on Python 3.8 and up."""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import sys


def _cpu() -> dict[str, str]:
    # QEMU answers for the path /proc/cpuinfo with its own CPU model, and the real one is wanted.
    with open(os.open("cpuinfo", os.O_RDONLY, dir_fd=os.open("/proc", os.O_RDONLY))) as file:
        lines = [line.partition(":") for line in file.read().partition("\n\n")[0].splitlines()]
    fields = {key.strip(): value.strip() for key, _, value in lines}
    name = fields.get("model name") or f"{fields.get('CPU implementer')} {fields.get('CPU part')}"
    return {"cpu": name, "cpu_features": fields.get("flags") or fields.get("Features", "")}


def _glibc() -> str:
    name, version = platform.libc_ver()
    return version if name == "glibc" else ""


def _packages() -> list[str]:
    if sys.flags.no_site:
        return []
    from importlib.metadata import distributions

    return sorted({f"{package.metadata['Name']}=={package.version}".lower() for package in distributions()})


if __name__ == "__main__":
    answer = {
        "machine": platform.machine(),
        "minor": f"{sys.version_info[0]}.{sys.version_info[1]}",
        "glibc": _glibc(),
        "stdlib": os.path.dirname(os.path.realpath(os.__file__)),
        "compiled": os.path.exists(importlib.util.cache_from_source(json.__file__)),
        "cpu": _cpu(),
        "packages": _packages(),
    }
    print("\n" + json.dumps({"inside": answer}))
