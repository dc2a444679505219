"""Runs each job in a new process, and says how it ended when it could not say so itself."""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import signal
import sys
import time
from typing import Callable

from . import log, machine_faults
from .adapter import Adapter, Message
from .job import file_size_limit_kills, perform

_POLL = 0.05
_IMPORT_TIMEOUT = 300
_CANNOT_REPORT = 74
# What QEMU prints of its own failures. "uncaught target signal" is its word for the program's.
_EMULATOR_FAILED = re.compile(
    r"^(?:qemu[\w-]*: (?!uncaught target signal|warning|Unsupported syscall).*"
    r"|.*QEMU internal SIG.*|Bail out! .*)",
    re.MULTILINE,
)
_WINDOWS_FAULTS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC0000374: "heap corruption",
    0xC0000409: "an abort",
}


class HostGone(Exception):
    pass


def forks(config: Message) -> bool:
    """System libraries on macOS do not survive a fork, and Windows has none."""
    return sys.platform == "linux" and bool(config.get("fork", True))


def run_isolated(adapter: Adapter, job: Message, config: Message, host: int) -> Message:
    """`host` is the descriptor that the host writes to; it is silent during a job unless it closes."""
    report = os.path.join(job["scratch"], "job.jsonl")
    job["files"] = os.path.join(job["scratch"], "job-files")
    started = time.monotonic()
    for path in (log.path(job), report):
        with contextlib.suppress(OSError):
            os.unlink(path)  # ext4 flushes a file to the disk when it is truncated and written again
    with open(log.path(job), "wb") as sink, open(report, "wb"):
        if forks(config):
            code, stopped = _forked(adapter, job, report, sink.fileno(), host)
        else:
            code, stopped = _spawned(job, config, report, sink.fileno(), host)
    reply: Message = {"outputs": []}
    with open(report, "rb") as lines:
        for line in lines:
            if line.endswith(b"\n"):
                message = json.loads(line)
                if "output" in message:
                    reply["outputs"].append(message["output"])
                else:
                    reply.update(message)
    reply.update(log=log.tail(job), seconds=time.monotonic() - started)
    if stopped or code or "state" not in reply:
        blamed = config.get("emulated") and not stopped and emulator_failure(code, reply["log"])
        reply.update(blamed or _ending(job, code, stopped))
    reply.update(machine_faults.behind(job, reply) or {})
    if os.path.exists(job["files"]):  # only now: the room that they took is evidence
        import shutil

        shutil.rmtree(job["files"], ignore_errors=True)
    return reply


def work(adapter: Adapter, job: Message, report: str) -> None:
    """The job's own process runs this."""
    try:
        # Plain descriptors: every page that a forked job touches has to be copied.
        file = os.open(report, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))

        def tell(message: Message) -> None:
            line = json.dumps(message).encode() + b"\n"
            while line:
                line = line[os.write(file, line) :]

        os.write(file, b"{}\n")  # the runtime is imported, and the job's time starts
        file_size_limit_kills(True)
        perform(adapter, job, tell)
    except OSError:
        os._exit(_CANNOT_REPORT)
    sys.stdout.flush()
    sys.stderr.flush()


def _forked(adapter: Adapter, job: Message, report: str, sink: int, host: int) -> tuple[int, str]:
    if sys.platform == "win32":
        raise NotImplementedError
    alive, held = os.pipe()
    pid = os.fork()
    if pid == 0:
        code = 70
        try:
            os.dup2(sink, 1)
            os.dup2(sink, 2)
            work(adapter, job, report)
            code = 0
        finally:
            os._exit(code)
    os.close(held)

    def ended() -> bool:
        ready = select.select([alive, host], [], [], _POLL)[0]
        if host in ready:
            raise HostGone
        return bool(ready)

    stopped = "host"
    try:
        stopped = _watch(job, pid, ended)
    finally:
        os.close(alive)
        if stopped:
            os.kill(pid, signal.SIGKILL)
        status = os.waitpid(pid, 0)[1]
    return (-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)), stopped


def _spawned(job: Message, config: Message, report: str, sink: int, host: int) -> tuple[int, str]:
    import subprocess

    job_file = os.path.join(job["scratch"], "job.json")
    with open(job_file, "w") as file:
        json.dump(job, file)
    flags = ["-I", "-S"] if sys.flags.no_site else []
    command = [sys.executable, *flags, sys.argv[0], json.dumps(dict(config, job=job_file, report=report))]
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)

    def ended() -> bool:
        if _is_closed(host):
            raise HostGone
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_POLL)
        return child.returncode is not None

    try:
        deadline = time.monotonic() + _IMPORT_TIMEOUT
        while not (ended() or os.path.getsize(report) or time.monotonic() > deadline):
            pass
        stopped = _watch(job, child.pid, ended) if os.path.getsize(report) else "import"
    finally:
        child.kill()
        child.wait()
    return child.returncode, stopped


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


def _watch(job: Message, pid: int, ended: Callable[[], bool]) -> str:
    """Wait for the job to end; or give the limit that it passed."""
    deadline = time.monotonic() + job["timeout"]
    while not ended():
        if time.monotonic() > deadline:
            return "timeout"
        if job.get("memory") and _resident(pid) > job["memory"]:
            return "memory"
    return ""


def _resident(pid: int) -> int:
    """Memory that the system cannot take back: mapped weights do not count."""
    if sys.platform != "linux":
        return 0
    try:
        with open(f"/proc/{pid}/statm") as file:
            _, resident, shared = map(int, file.read().split()[:3])
    except (OSError, ValueError):
        return 0
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def offer_to_the_oom_killer() -> None:
    """When memory runs out, a job should die, not the host. Jobs inherit this, and outgrow their worker."""
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")


def emulator_failure(code: int, printed: str) -> Message | None:
    """The ending of an emulated job, where it cannot be laid to the runtime."""
    complaint = _EMULATOR_FAILED.search(printed)
    if complaint:
        detail = f"The emulator failed: {complaint.group()[:300]}"
    elif code == -signal.SIGILL:
        detail = (
            "Met an instruction that the emulated CPU lacks. Only real hardware can say whose fault that is."
        )
    else:
        return None
    return {"state": "unavailable", "reason": "emulator-failed", "detail": detail}


def _ending(job: Message, code: int, stopped: str) -> Message:
    if stopped == "import":
        detail = f"The job's process ended with code {code} before it had imported the runtime."
        return {"state": "unavailable", "reason": "worker-failed", "detail": detail}
    if stopped == "timeout":
        return {"state": "timeout", "reason": "timeout", "detail": f"No answer in {job['timeout']:g} s."}
    if stopped == "memory":
        detail = f"Used more than the limit of {job['memory'] >> 20} MiB."
        return {"state": "crash", "reason": "out-of-memory", "detail": detail}
    if code == -9:
        detail = "Killed by the system (SIGKILL), which is how it ends a process when memory runs out."
        return {"state": "crash", "reason": "out-of-memory", "detail": detail}
    if code == _CANNOT_REPORT:
        return machine_faults.no_room("Cannot write the job's result.")
    if sys.platform != "win32" and code == -signal.SIGXFSZ:
        detail = "The job wrote a file beyond the limit on file size. Raise it (ulimit -f), and run again."
        return {"state": "unavailable", "reason": "disk-full", "detail": detail}
    if code in _WINDOWS_FAULTS:
        return {"state": "crash", "reason": "signal", "detail": f"Died of {_WINDOWS_FAULTS[code]}."}
    if code < 0:
        names = {int(number): number.name for number in signal.Signals}
        return {"state": "crash", "reason": "signal", "detail": f"Died of {names.get(-code, -code)}."}
    return {"state": "crash", "reason": "exited", "detail": f"Ended its process with exit code {code}."}
