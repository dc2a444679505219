"""The Windows process that imports the runtime, and from which each job's process is made.

Each line of its input is an order for one job. If it can fork, a waiting fork takes the order. After an
empty line, or if it cannot fork, it does the next job itself and ends. It tells the supervisor
`ready FACTS`, `forked PID`, `done` and `ended CODE`. A fork that is done takes one more line, to leave.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import site
import sys
from typing import Any

from ..adapter import adapter_named
from ..protocol import Config
from . import forks
from .linux_calls import Linux
from .packed_imports import imported_files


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
        forks.serve(linux, adapter)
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
