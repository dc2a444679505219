"""The forks of `template.py`, each of which does one job.

Wine's server takes a fork for the process that it was forked from. That is sound while only one of them calls
the server, and while a fork leaves the server's records as it found them. The supervisor sees to the latter.
Nothing here calls the server, so the next fork is made, and the last one exits, while a job runs.
"""

from __future__ import annotations

import json
from typing import NamedTuple

from ..adapter import Adapter
from .linux_calls import Linux

# Exit codes of a fork.
_OWN_FAULT = 70
_NO_JOB = 71
# Linux's descriptors of the streams that the process started with.
_INPUT = 0
_OUTPUT = 1


class _Fork(NamedTuple):
    pid: int
    gate: int
    """A line written here gives the fork its turn. Closed without one, the fork exits."""
    farewell: int
    """A line read here says that the fork has done its job and is leaving."""


def serve(linux: Linux, adapter: Adapter) -> None:
    """Keep one fork waiting for a job, until one is given none."""
    fork = _new_fork(linux, adapter)
    leaving_pid = None
    while True:
        linux.write(fork.gate, b"go\n")
        linux.close(fork.gate)
        following = _new_fork(linux, adapter)
        if leaving_pid:
            linux.wait(leaving_pid)
        leaving_pid = fork.pid if linux.read_line(fork.farewell) else None
        linux.close(fork.farewell)
        if not leaving_pid:
            code = linux.wait(fork.pid)
            linux.write(_OUTPUT, b"ended %d\n" % code)
            if code == _NO_JOB:
                break
        fork = following
    linux.close(following.gate)
    linux.close(following.farewell)
    linux.wait(following.pid)


def _new_fork(linux: Linux, adapter: Adapter) -> _Fork:
    gate_reader, gate_writer = linux.pipe()
    farewell_reader, farewell_writer = linux.pipe()
    pid = linux.fork()
    if not pid:
        code = _OWN_FAULT
        try:
            linux.close(gate_writer)
            has_turn = linux.read_line(gate_reader)
            code = _do_one_job(linux, adapter, farewell_writer) if has_turn else _NO_JOB
        finally:
            linux.exit(code)
    linux.close(gate_reader)
    linux.close(farewell_writer)
    return _Fork(pid, gate_writer, farewell_reader)


def _do_one_job(linux: Linux, adapter: Adapter, farewell: int) -> int:
    """Wait for an order, do its job, and return the code to exit with."""
    from ..job import perform

    linux.write(_OUTPUT, b"forked %d\n" % linux.getpid())
    line = linux.read_line(_INPUT).strip()
    if not line:
        return _NO_JOB
    order = json.loads(line)
    perform(adapter, order["job"], order["report"])
    linux.write(_OUTPUT, b"done\n")
    if not linux.read_line(_INPUT):  # a line says that the supervisor has found this process clean
        return _NO_JOB
    linux.write(farewell, b"leaving\n")
    return 0
