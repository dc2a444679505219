"""Runs each job in a new process."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import time
from typing import IO, TYPE_CHECKING

from . import deaths, log
from .adapter import Adapter, Job
from .deaths import Stop
from .job import perform
from .job_report import read_report
from .protocol import Config, Ending, Reply
from .supervision import IMPORT_SECONDS, POLL_SECONDS, HostGone, conclude, new_file, new_report, watch

if TYPE_CHECKING:
    from .relay import Relay

_OWN_FAULT = 70  # the exit code of a forked job that the worker's own code failed in
_DONE = b"done"
_exiting_forks: list[int] = []


def forks(config: Config) -> bool:
    """Whether jobs are forked. System libraries on macOS do not survive a fork, and Windows has none."""
    return sys.platform == "linux" and config["fork"]


def run_timed(adapter: Adapter, job: Job, config: Config, reader: IO[bytes], writer: IO[bytes]) -> Reply:
    """Run a timed job in a process of its own, with the turns that the host gives, and return the reply."""
    from . import timed_job  # noqa: F401  # here, so that each forked job has it
    from .relay import Relay

    with contextlib.closing(Relay(reader, writer)) as relay:
        return run_isolated(adapter, job, config, reader.fileno(), relay)


def run_isolated(adapter: Adapter, job: Job, config: Config, host: int, relay: Relay | None = None) -> Reply:
    """Run the job in a process of its own, and return the reply. Raises `HostGone`.

    `host` is the descriptor that the host writes to; it is silent during a job unless it closes.
    With a `relay`, that reads it instead. After sending the reply, call `wait_for_last_fork`.
    """
    started = time.monotonic()
    report = new_report(job)
    with new_file(log.path(job)) as log_file:
        if forks(config):
            code, stop = _run_forked(adapter, job, report, log_file.fileno(), host, relay)
        else:
            code, stop = _run_spawned(job, config, report, log_file.fileno(), host, relay)
    outputs, ending = read_report(report)
    printed = log.tail(job)
    seconds = time.monotonic() - started
    if stop:
        ending.update(deaths.from_stop(job, stop, code))
    elif code or not ending:
        ending.update(_death(code, printed, config))
    return conclude(job, ending, outputs, printed, seconds)


def _death(code: int, printed: str, config: Config) -> Ending:
    emulator_failure = deaths.emulator_failure(code, printed) if config["emulated"] else None
    return emulator_failure or deaths.from_exit_code(code)


def _run_forked(
    adapter: Adapter, job: Job, report: str, log_file: int, host: int, relay: Relay | None
) -> tuple[int, Stop | None]:
    """Run the job in a fork of this process. Return its exit code, and why it was stopped if it was."""
    if sys.platform == "win32":
        raise NotImplementedError
    # Only the child holds the writing end, so the reading end becomes ready when the child ends.
    reading_end, writing_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        code = _OWN_FAULT
        try:
            os.dup2(log_file, 1)
            os.dup2(log_file, 2)
            if relay:
                os.dup2(relay.job_input, 0)
                os.dup2(relay.job_output, 1)
            perform(adapter, job, report)
            code = 0
            # The reply need not wait while memory is freed, unless that is a GPU's or would disturb a timing.
            if not relay and not job["cuda"]:
                os.write(writing_end, _DONE)
        finally:
            os._exit(code)
    os.close(writing_end)
    watched = [reading_end] if relay else [reading_end, host]
    if relay:
        relay.start()

    def has_ended() -> bool:
        ready = select.select(watched, [], [], POLL_SECONDS)[0]
        if host in ready:
            raise HostGone
        return bool(ready)

    try:
        stop = watch(job, pid, has_ended)
        is_done = stop is None and os.read(reading_end, len(_DONE)) == _DONE
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        raise
    finally:
        os.close(reading_end)
    if is_done:
        _exiting_forks.append(pid)
        return 0, None
    if stop:
        os.kill(pid, signal.SIGKILL)
    status = os.waitpid(pid, 0)[1]
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return code, stop


def wait_for_last_fork() -> None:
    """Wait until the process of a job that has been answered is gone."""
    while _exiting_forks:
        os.waitpid(_exiting_forks.pop(), 0)


def _run_spawned(
    job: Job, config: Config, report: str, log_file: int, host: int, relay: Relay | None
) -> tuple[int, Stop | None]:
    """Run the job in a new Python. Return its exit code, and why it was stopped if it was."""
    import subprocess

    job_file = os.path.join(job["scratch"], "job.json")
    with open(job_file, "w") as file:
        json.dump(job, file)
    flags = ["-I", "-S"] if sys.flags.no_site else []
    command = [sys.executable, *flags, sys.argv[0], json.dumps(config), job_file, report]
    if relay:
        child = subprocess.Popen(command, stdin=relay.job_input, stdout=relay.job_output, stderr=log_file)
        relay.start()
    else:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file)

    def has_ended() -> bool:
        if not relay and _is_closed(host):
            raise HostGone
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(POLL_SECONDS)
        return child.returncode is not None

    def has_imported() -> bool:
        return os.path.getsize(report) > 0

    stop: Stop | None
    try:
        deadline = time.monotonic() + IMPORT_SECONDS
        while not has_ended():
            if has_imported() or time.monotonic() > deadline:
                break
        stop = watch(job, child.pid, has_ended) if has_imported() else "import"
    finally:
        child.kill()
        child.wait()
    return child.returncode, stop


def _is_closed(host: int) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        try:
            _winapi.PeekNamedPipe(msvcrt.get_osfhandle(host))
        except OSError as error:
            return isinstance(error, BrokenPipeError)
        return False
    return bool(select.select([host], [], [], 0)[0])
