"""The supervisor's end of one `template.py`."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from typing import Mapping

from ..adapter import Job
from ..deaths import Stop
from ..supervision import IMPORT_SECONDS, POLL_SECONDS, HostGone, watch

# Each fork leaves a handle or two in the server.
_MAX_FORKS = 200
_MAX_COMPLAINTS = 8000


class WindowsProcess:
    def __init__(self, command: list[str], env: Mapping[str, str], host: int) -> None:
        """Start the process, which imports the runtime. `host` is readable once the host has gone."""
        pipe = subprocess.PIPE  # Python does not start under Wine with a plain file as a standard stream
        self._process = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._orders = self._process.stdin
        self._output = self._process.stdout
        self._errors = self._process.stderr
        self._open = [self._output, self._errors]
        self._host = host
        self._unfinished_line = b""
        self._said: dict[str, str] = {}
        self._has_forks = False
        self._forks_left = 0
        self._finished_fork: int | None = None
        self._clean_state: tuple[int, set[bytes]] | None = None
        self.ran: dict[str, str] = {}
        self.imported: dict[str, list[str]] = {}
        self.complaints = ""
        """What Wine has printed since the last job began, or Python before it was ready."""
        self.is_spent = False
        self.ran_in_fork = False
        """Whether the last job was given to a fork."""
        self.was_asleep = False
        """Whether that fork was waiting, and not computing, when it was stopped."""

    def wait_until_ready(self) -> bool:
        """Return whether the runtime was imported. Raises `HostGone`."""
        if not self.ran and self._wait_for("ready"):
            answer = json.loads(self._said["ready"])
            self.ran = answer["ran"]
            self.imported = answer["imported"]
            self._clean_state = _state_of(self._process.pid)
            self._has_forks = answer["can_fork"]
            # A fork has only the thread that made it.
            if self._clean_state and self._clean_state[0] == 1:
                self._forks_left = _MAX_FORKS
        return bool(self.ran)

    def has_died(self) -> bool:
        return self._process.poll() is not None

    def is_fit_for(self, job: Job) -> bool:
        """A job that no fork takes is believed, so it needs a process that no fork has stood in for."""
        return self._would_fork(job) or not self.ran_in_fork

    def run(self, job: Job, report: str, may_fork: bool) -> tuple[int | None, Stop | None]:
        """Run the job. Return its exit code, or None if that was lost, and why it was stopped if it was."""
        self.complaints = ""
        self.is_spent = True
        self.ran_in_fork = may_fork and self._would_fork(job)
        order = json.dumps({"job": job, "report": report})
        if not self._has_forks:
            return self._run_directly(job, order)
        self._listen(0)
        if not self._wait_for("forked") or "ended" in self._said:  # someone killed the fork as it waited
            return None, None
        pid = int(self._said["forked"])
        if self.ran_in_fork:
            return self._run_in_fork(job, order, pid)
        self._send("")
        return self._run_directly(job, order) if self._wait_for("ended") else (None, None)

    def end_fork(self) -> None:
        """End the fork that has done a job. If it left the server as it found it, another may follow."""
        pid = self._finished_fork
        if pid is None:
            return
        self._finished_fork = None
        self._forks_left -= 1
        if _state_of(pid) != self._clean_state:
            _kill(pid)
            return
        with contextlib.suppress(BrokenPipeError):
            self._send("leave")
            self.is_spent = False

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._orders, self._output, self._errors):
            with contextlib.suppress(OSError):
                stream.close()  # which ends a fork that waits for an order

    def _would_fork(self, job: Job) -> bool:
        return self._has_forks and self._forks_left > 0 and _suits_a_fork(job)

    def _send(self, line: str) -> None:
        self._said.clear()
        self._orders.write(line.encode() + b"\n")
        self._orders.flush()

    def _run_directly(self, job: Job, order: str) -> tuple[int | None, Stop | None]:
        self._send(order)
        stop = watch(job, self._process.pid, self._has_job_ended)
        if stop or "done" in self._said:
            return 0, stop
        return self._process.returncode, None

    def _run_in_fork(self, job: Job, order: str, pid: int) -> tuple[int | None, Stop | None]:
        self._send(order)
        stop = watch(job, pid, self._has_job_ended)
        if "ended" in self._said:
            return int(self._said["ended"]), None
        if "done" in self._said:
            self._finished_fork = pid  # it is inspected after the reply, so that the host need not wait
            return 0, None
        self.was_asleep = _is_asleep(pid)
        _kill(pid)
        return 0 if stop else None, stop

    def _has_job_ended(self) -> bool:
        self._listen(POLL_SECONDS)
        has_ended = "done" in self._said or "ended" in self._said or self.has_died()
        if has_ended:
            self._listen(0)  # for last words
        return has_ended

    def _wait_for(self, word: str) -> bool:
        """Return whether the process says the word, and does not first die or stall."""
        deadline = time.monotonic() + IMPORT_SECONDS
        while word not in self._said and not self.has_died() and time.monotonic() < deadline:
            self._listen(POLL_SECONDS)
        if word not in self._said:
            self._listen(0)
        return word in self._said

    def _listen(self, seconds: float) -> None:
        """Take in what the process has written, waiting at most that long for it. Raises `HostGone`."""
        streams = {stream.fileno(): stream for stream in self._open}
        ready = select.select([*streams, self._host], [], [], seconds)[0]
        if self._host in ready:
            raise HostGone
        for descriptor in ready:
            data = os.read(descriptor, 1 << 16)
            if not data:
                self._open.remove(streams[descriptor])
            elif streams[descriptor] is self._errors:
                text = data.replace(b"\0", b"").decode("utf-8", "replace")
                self.complaints = (self.complaints + text)[-_MAX_COMPLAINTS:]
            else:
                *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
                for line in lines:
                    word, _, rest = line.decode("utf-8", "replace").strip().partition(" ")
                    self._said[word] = rest


def _kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def _suits_a_fork(job: Job) -> bool:
    """Whether the job will load no library and start no thread, which the server would have to know of."""
    options = job["options"]
    has_one_thread = options.get("threads", "1") == "1" and options.get("execution_mode") != "parallel"
    return has_one_thread and not job["libraries"] and job["kind"] != "script"


def _is_asleep(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/status") as file:
            return "State:\tR" not in file.read()
    except OSError:
        return True


def _state_of(pid: int) -> tuple[int, set[bytes]] | None:
    """Return what Wine's server also records of a process: how many threads it has, and its mapped files."""
    try:
        with open(f"/proc/{pid}/maps", "rb") as file:
            mapped = {line.partition(b"/")[2] for line in file}
        return len(os.listdir(f"/proc/{pid}/task")), mapped
    except OSError:
        return None
