"""The Windows process that imports the runtime, and from which each job's process is made.

Each line of its input is an order for one job. If it can fork, a waiting fork takes the order. After an
empty line, or if it cannot fork, it does the next job itself and ends. It tells the supervisor
`ready FACTS`, `forked PID`, `done` and `ended CODE`. A fork that is done takes one more line, to leave.

Wine's server takes a fork for the process that it was forked from. That is sound while only one of them calls
the server, and while a fork leaves the server's records as it found them. The supervisor sees to the latter.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import site
import sys
from typing import Any

from ..adapter import Adapter, adapter_named
from ..protocol import Config
from .linux_calls import Linux
from .packed_imports import imported_files

# Exit codes of a fork.
_OWN_FAULT = 70
_NO_JOB = 71
# Linux's descriptors of the streams that the process started with.
_INPUT = 0
_OUTPUT = 1


def main() -> None:
    config: Config = json.loads(sys.argv[2])
    gc.set_threshold(200_000)  # importing makes many objects and little garbage
    _simplify_platform()
    site.addsitedir(config["site"] or "")
    # These need the environment's packages.
    from .. import log
    from ..job import perform
    from ..rehearsal import rehearse
    from ..serve import load

    linux = None
    if json.loads(sys.argv[3]):  # this Wine lets system calls through
        linux = Linux()
        linux.allow_amx()
    adapter = adapter_named(config["adapter"])
    ran = load(adapter)
    # Only an adapter that has a model to rehearse promises to start no thread.
    can_fork = config["fork"] and hasattr(adapter, "rehearsal_model") and bool(adapter.rehearsal_model())
    if can_fork:
        rehearse(adapter, config["scratch"])
    messages = os.dup(1)
    # Once, and here: a fork that closed a handle would close it for this process too.
    log_file = os.open(os.path.join(config["scratch"], log.NAME), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log_file, 1)
    os.dup2(log_file, 2)
    answer = json.dumps({"ran": ran, "can_fork": can_fork, "imported": imported_files()})
    with open(messages, "wb", closefd=False) as file:
        file.write(f"\nready {answer}\n".encode())
    if linux and can_fork:
        _fork_for_each_job(linux, adapter)
    line = sys.stdin.buffer.readline()
    if line:
        order = json.loads(line)
        perform(adapter, order["job"], order["report"])
        os.write(messages, b"done\n")
    os._exit(0)


def _simplify_platform() -> None:
    """Leave `platform` only its last resort for Windows' version, which is to ask Python itself.

    From 3.12 it first asks WMI, which Wine 8 dies of. Then it starts cmd.exe, which is slow.
    """
    modules: dict[str, Any] = sys.modules
    modules["_wmi"] = None
    vars(importlib.import_module("platform"))["_syscmd_ver"] = lambda: ("", "", "")


def _fork_for_each_job(linux: Linux, adapter: Adapter) -> None:
    """Keep one fork waiting for a job, until one is given none."""
    code = 0
    leaving_pid = None
    while code != _NO_JOB:
        reading_end, writing_end = linux.pipe()
        pid = linux.fork()
        if not pid:
            _be_the_fork(linux, adapter, writing_end)
        linux.close(writing_end)
        if leaving_pid:
            linux.wait(leaving_pid)
        # A fork says so when it leaves, and the next need not wait while its memory is freed.
        leaving_pid = pid if linux.read_line(reading_end) else None
        linux.close(reading_end)
        if not leaving_pid:
            code = linux.wait(pid)
            linux.write(_OUTPUT, b"ended %d\n" % code)


def _be_the_fork(linux: Linux, adapter: Adapter, to_parent: int) -> None:
    """Wait for an order, do its job, and exit."""
    code = _OWN_FAULT
    try:
        from ..job import perform

        linux.write(_OUTPUT, b"forked %d\n" % linux.getpid())
        line = linux.read_line(_INPUT).strip()
        if line:
            order = json.loads(line)
            perform(adapter, order["job"], order["report"])
            linux.write(_OUTPUT, b"done\n")
            if linux.read_line(_INPUT):  # the supervisor has inspected this process, and found it clean
                linux.write(to_parent, b"leaving\n")
                linux.exit(0)
        code = _NO_JOB
    finally:
        linux.exit(code)
