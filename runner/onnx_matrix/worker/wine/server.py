"""A Wine prefix that nobody else uses, and its server.

Everything that runs in it can be ended, with no harm to another run.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import time
from typing import Any, Callable, Mapping

REGISTRY = ("system.reg", "user.reg", "userdef.reg")
_START_SECONDS = 120
# A server whose owner was killed ends by itself, this long after its last program.
_IDLE_SECONDS = 60


def copy_prefix(source: str, prefix: str) -> None:
    """Make a prefix that shares the system files of `source`, and has a registry of its own."""
    os.makedirs(os.path.join(prefix, "drive_c"))
    os.symlink(os.path.join(source, "windows"), os.path.join(prefix, "drive_c", "windows"))
    os.mkdir(os.path.join(prefix, "dosdevices"))
    os.symlink("../drive_c", os.path.join(prefix, "dosdevices", "c:"))
    os.symlink("/", os.path.join(prefix, "dosdevices", "z:"))
    for name in REGISTRY:
        shutil.copyfile(os.path.join(source, name), os.path.join(prefix, name))
    with open(os.path.join(prefix, ".update-timestamp"), "w") as file:
        file.write("disable\n")  # or Wine would install its files again, into the shared folder


def variables_for(home: str) -> dict[str, str]:
    """Return the variables that keep all of Wine's files in this folder."""
    return {"WINEPREFIX": os.path.join(home, "prefix"), "HOME": home, "TMPDIR": home}


def start(
    program: str, env: Mapping[str, str], spawn: Callable[..., Any] = subprocess.Popen
) -> subprocess.Popen[bytes]:
    """Start the server of the prefix that `env` names, and wait until it listens. Raises `OSError`.

    It stays a child of this process. A server that Wine starts by itself would leave the process group.
    """
    command = [program, "--foreground", f"--persistent={_IDLE_SECONDS}"]
    quiet = subprocess.DEVNULL
    server: subprocess.Popen[bytes] = spawn(command, env=env, stdin=quiet, stdout=quiet, stderr=quiet)
    deadline = time.monotonic() + _START_SECONDS
    # Each distribution has its own place for the socket, and the server always works in that folder.
    while not os.path.exists(f"/proc/{server.pid}/cwd/socket"):
        if server.poll() is not None or time.monotonic() > deadline:
            server.kill()
            raise OSError(f"Wine's server ended with code {server.wait()} as it started")
        time.sleep(0.002)
    return server


def end_programs(prefix: str) -> None:
    """Kill whatever still runs in a private prefix.

    Wine's own programs leave their process group, and some then wait for ever on a server that has gone.
    """
    mark = b"WINEPREFIX=" + os.fsencode(prefix)
    killed: set[int] = set()
    while True:  # one may have started another meanwhile
        pids = _pids_with(mark) - killed
        if not pids:
            return
        for pid in pids:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= pids


def _pids_with(variable: bytes) -> set[int]:
    pids = set()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if variable in _variables_of(name):
                pids.add(int(name))
    return pids


def _variables_of(pid: str) -> list[bytes]:
    """Read them from any thread: a program that has lost its server can linger without its main one."""
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/environ", "rb") as file:
            variables = file.read()
            if variables:
                return variables.split(b"\0")
    return []
