"""The worker's part in a timed job: it passes the turns on, and keeps the job suspended between them."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import sys
import threading
from typing import IO

from .protocol import MESSAGE_START

_STOP = b'{"kind":"stop"}\n'
_PROCESS_SUSPEND_RESUME = 0x0800


class Relay:
    """Talks to the host on a thread of its own, while the worker holds the job to its limits."""

    def __init__(self, from_host: IO[bytes], to_host: IO[bytes]) -> None:
        self._from_host = from_host
        self._to_host = to_host
        self.job_input, self._to_job = os.pipe()
        self._from_job, self.job_output = os.pipe()
        self._job_has_ended = False
        self._thread = threading.Thread(target=self._pass_turns, daemon=True)

    def start(self) -> None:
        """Begin, once the job's process has its own copies of `job_input` and `job_output`."""
        os.close(self.job_input)
        os.close(self.job_output)
        self._thread.start()

    def close(self) -> None:
        """Wait, after the job has ended, until it is the worker's turn to speak to the host."""
        self._job_has_ended = True
        if self._thread.ident is None:
            self.start()  # no process was made, so it finds the pipe closed at once
        self._thread.join()
        os.close(self._to_job)

    def _pass_turns(self) -> None:
        with contextlib.suppress(OSError), os.fdopen(self._from_job, "rb") as lines:  # the job has died
            for line in iter(lines.readline, b""):
                if not line.startswith(MESSAGE_START) or not line.endswith(b"\n"):
                    continue
                times = json.loads(line)
                pid = times.pop("pid")
                # A pool's threads spin for a while after a run, and would slow the other side's turn.
                self._set_suspended(pid, True)
                message = self._ask_host(json.dumps(times).encode())
                self._set_suspended(pid, False)
                os.write(self._to_job, message)
                if json.loads(message)["kind"] == "stop":
                    return

    def _ask_host(self, times: bytes) -> bytes:
        """Send the times, and return the host's next message. A host that has gone stops the job."""
        try:
            self._to_host.write(times + b"\n")
            self._to_host.flush()
            return self._from_host.readline() or _STOP
        except OSError:
            return _STOP

    def _set_suspended(self, pid: int, suspended: bool) -> None:
        if self._job_has_ended:
            return  # its id may be another process's by now
        if sys.platform == "win32":
            _set_suspended_on_windows(pid, suspended)
        else:
            os.kill(pid, signal.SIGSTOP if suspended else signal.SIGCONT)


def _set_suspended_on_windows(pid: int, suspended: bool) -> None:
    if sys.platform != "win32":
        raise NotImplementedError
    import _winapi

    ntdll = ctypes.windll.ntdll
    change = ntdll.NtSuspendProcess if suspended else ntdll.NtResumeProcess
    handle = _winapi.OpenProcess(_PROCESS_SUSPEND_RESUME, False, pid)
    change(ctypes.c_void_p(handle))
    _winapi.CloseHandle(handle)
