"""This machine: its system, architecture, CPU and memory."""

import contextlib
import functools
import os
import platform
import sys
from pathlib import Path

IS_LINUX = sys.platform == "linux"
ARCHITECTURES = {
    "x86_64": "x86_64",
    "x86-64": "x86_64",
    "x86": "x86_64",
    "x64": "x86_64",
    "amd64": "x86_64",
    "arm64": "arm64",
    "aarch64": "arm64",
}
# What Docker and QEMU call our architectures.
DOCKER_ARCH = {"x86_64": "amd64", "arm64": "arm64"}
QEMU_ARCH = {"arm64": "aarch64", "x86_64": "x86_64"}
SYSTEMS = ("linux", "macos", "windows")
_SYSTEM_NAMES = {"darwin": "macos", "win32": "windows"}


def arch_named(machine: str) -> str:
    """Our name for what `platform.machine()` says."""
    return ARCHITECTURES.get(machine.lower(), machine.lower())


def system_named(description: str) -> str:
    """Our name for the system in a text that starts with what `platform.system()` says."""
    name = description.partition(" ")[0].lower()
    return _SYSTEM_NAMES.get(name, name)


def host_system() -> str:
    """Return `linux`, `macos` or `windows`; for any other system, Python's name."""
    return _SYSTEM_NAMES.get(sys.platform, sys.platform)


@functools.cache
def host_arch() -> str:
    """The hardware's architecture, also for an Intel Python that Rosetta runs on Apple silicon."""
    arch = arch_named(platform.machine())
    if sys.platform == "darwin" and arch == "x86_64" and _sysctl("sysctl.proc_translated") == "1":
        return "arm64"
    return arch


def _sysctl(key: str) -> str:
    """The value of one of macOS's settings; empty if there is none."""
    import subprocess

    env = {"PATH": f"{os.environ.get('PATH', '')}:/usr/sbin"}  # cron's PATH lacks sysctl's folder
    try:
        answer = subprocess.run(["sysctl", "-n", key], capture_output=True, text=True, env=env, check=False)
    except OSError:
        return ""
    return answer.stdout.strip()


def _cgroup(*names: str) -> list[str]:
    """The words in the first of these control-group files that exists."""
    for name in names:
        with contextlib.suppress(OSError):
            return Path("/sys/fs/cgroup", name).read_text().split()
    return []


@functools.cache
def cores() -> int:
    """How many cores this process may use, within a container's quota too."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup("cpu.max") or _cgroup("cpu/cpu.cfs_quota_us") + _cgroup("cpu/cpu.cfs_period_us")
    if len(quota) == 2 and quota[0].isdigit():
        count = min(count, max(1, round(int(quota[0]) / int(quota[1]))))
    return count


@functools.cache
def memory() -> int:
    """Bytes that this process and its children may use in all."""
    if sys.platform == "win32":
        import psutil

        return psutil.virtual_memory().total
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _cgroup("memory.max", "memory/memory.limit_in_bytes")
    return min(total, int(limit[0])) if limit and limit[0].isdigit() else total


@functools.cache
def cpu_facts() -> dict[str, str]:
    """The CPU's name, and the features by which runtimes choose their kernels."""
    fields: dict[str, str] = {}
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        for line in lines:
            if not line.strip():
                break
            key, _, value = line.partition(":")
            fields[key.strip()] = value.strip()
    name = fields.get("model name") or " ".join(fields.get(k, "") for k in ("CPU implementer", "CPU part"))
    if sys.platform == "darwin":
        name = _sysctl("machdep.cpu.brand_string")
    vector = ("sse", "ssse", "avx", "amx", "fma", "f16c", "asimd", "fphp", "sve", "sme2", "bf16", "i8mm")
    features = (fields.get("flags") or fields.get("Features") or "").split()
    return {
        "cpu": name.strip() or platform.processor(),
        "cpu_features": " ".join(sorted(feature for feature in features if feature.startswith(vector))),
    }


def glibc() -> tuple[int, ...]:
    """The version of this machine's C library; empty if it is not glibc."""
    name, version = platform.libc_ver()
    return tuple(int(part) for part in version.split(".")[:2]) if name == "glibc" else ()


def python_in(prefix: Path, minor: str) -> Path:
    return prefix / "python.exe" if sys.platform == "win32" else prefix / "bin" / f"python{minor}"


def conda_subdir(arch: str, system: str = sys.platform) -> str:
    if system == "linux":
        return "linux-aarch64" if arch == "arm64" else "linux-64"
    return f"{'osx' if system == 'darwin' else 'win'}-{'arm64' if arch == 'arm64' else '64'}"
