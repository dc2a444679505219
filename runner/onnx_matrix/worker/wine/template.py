"""The Windows process that imports the runtime, and from which each job's process is made.

It reads one order from each line of its input. It forks for the job and waits, or else it does the job
itself and ends. It tells the supervisor `ready FACTS`, `forked PID`, `done` and `ended CODE`.

Wine's server takes a fork for the process that it was forked from. That is sound while only one of the two
runs, and while the fork leaves the server's records as it found them. The supervisor sees to the latter.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import site
import sys
from typing import TYPE_CHECKING, Any

from ..adapter import Adapter, Job, adapter_named
from ..protocol import Config

if TYPE_CHECKING:
    from .linux_calls import Linux

OWN_FAULT = 70


def main() -> None:
    config: Config = json.loads(sys.argv[2])
    gc.set_threshold(50_000)  # importing makes many objects and little garbage
    _simplify_platform()
    site.addsitedir(config["site"] or "")
    # These need the environment's packages.
    from .. import log
    from ..job import perform
    from ..rehearsal import rehearse
    from ..serve import load

    adapter = adapter_named(config["adapter"])
    ran = load(adapter)
    # Only an adapter that has a model to rehearse promises to start no thread.
    can_fork = config["fork"] and hasattr(adapter, "rehearsal_model") and bool(adapter.rehearsal_model())
    linux = None
    if can_fork:
        from .linux_calls import Linux

        rehearse(adapter, config["scratch"])
        linux = Linux()
    messages = os.dup(1)
    # Once, and here: a fork that closed a handle would close it for this process too.
    log_file = os.open(os.path.join(config["scratch"], log.NAME), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log_file, 1)
    os.dup2(log_file, 2)
    os.write(messages, f"\nready {json.dumps({'ran': ran, 'can_fork': can_fork})}\n".encode())
    for line in iter(sys.stdin.buffer.readline, b""):
        order = json.loads(line)
        if not (linux and order["fork"]):
            perform(adapter, order["job"], order["report"])
            os.write(messages, b"done\n")
            break
        _perform_in_fork(linux, adapter, order["job"], order["report"])
    os._exit(0)


def _simplify_platform() -> None:
    """Leave `platform` only its last resort for Windows' version, which is to ask Python itself.

    From 3.12 it first asks WMI, which Wine 8 dies of. Then it starts cmd.exe, which is slow.
    """
    modules: dict[str, Any] = sys.modules
    modules["_wmi"] = None
    vars(importlib.import_module("platform"))["_syscmd_ver"] = lambda: ("", "", "")


def _perform_in_fork(linux: Linux, adapter: Adapter, job: Job, report: str) -> None:
    from ..job import perform

    pid = linux.fork()
    if pid:
        linux.write(b"ended %d\n" % linux.wait(pid))
        return
    try:
        linux.write(b"forked %d\n" % linux.getpid())
        perform(adapter, job, report)
        linux.write(b"done\n")
        linux.wait_for_input()  # the supervisor inspects this process, and kills it
    finally:
        linux.exit(OWN_FAULT)
