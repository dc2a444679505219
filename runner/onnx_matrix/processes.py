"""Starting and ending child processes, on Linux, macOS and Windows."""

import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onnx_matrix import scope

_CLOCK_SLACK = 60
_LAST_OUTPUT_WITHIN = 1

# Python 3.11 fills these in with no lock, and a second thread that looks for uv reads them half done.
sysconfig.get_config_vars()


class Stopped(BaseException):
    """The run is being interrupted, so nothing new may start."""


class _Children:
    """The processes that one call of the API has started."""

    def __init__(self) -> None:
        self.may_start = True

    def stop(self) -> None:
        with _lock:
            self.may_start = False
            running = [process for process, owner in _owners.items() if owner is self]
        for process in running:
            kill(process)
        for process in running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_LAST_OUTPUT_WITHIN)  # or it would stay in the program as a zombie


_owners: dict["subprocess.Popen[bytes]", _Children] = {}
_lock = threading.Lock()


def _children() -> _Children:
    return scope.resource(_Children, _Children, _Children.stop)


def spawn(command: Sequence[str], **settings: Any) -> "subprocess.Popen[bytes]":
    """Start a process in a group of its own, which `kill` and `stop_all` end as a whole."""
    if sys.platform == "win32":
        settings["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        settings["start_new_session"] = True
    owner = _children()
    with _lock:
        if not owner.may_start:
            raise Stopped
        process = subprocess.Popen(command, **settings)
        _owners[process] = owner
    return process


def kill(process: "subprocess.Popen[bytes]") -> None:
    """End a process that `spawn` started, with all its descendants. Safe from any thread, and twice."""
    with _lock:
        if _owners.pop(process, None) is None:
            return  # its id may be another process's by now
    if sys.platform == "win32":
        _kill_tree(process.pid)
    else:
        # A group also holds the processes whose parent has ended, which no tree shows.
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        process.kill()  # callers wait for this one, whatever became of the rest


def _kill_tree(pid: int) -> None:
    import psutil

    tree = []
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
    for member in tree:
        with contextlib.suppress(psutil.Error):
            member.kill()


def stop_all() -> None:
    """End every process of the current scope, and refuse it more until `resume`."""
    _children().stop()


def resume() -> None:
    _children().may_start = True


def call(
    command: Sequence[str],
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    cwd: Path | None = None,
) -> tuple[int, str]:
    """Run a tool to its end; give its exit code and all that it printed."""
    try:
        process = spawn(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
        )
    except OSError as error:
        return 127, f"Cannot start {command[0]}: {error.strerror}."
    try:
        output = process.communicate(timeout=timeout)[0]
    except subprocess.TimeoutExpired:
        kill(process)
        return 124, f"{_last_output(process)}\nNo answer in {timeout:g} s."
    finally:
        kill(process)
    if not _children().may_start:
        raise Stopped
    return process.returncode, output.decode(errors="replace")


def _last_output(process: "subprocess.Popen[bytes]") -> str:
    """What a killed tool printed. A process that escaped the kill can hold its pipe open for ever."""
    try:
        output = process.communicate(timeout=_LAST_OUTPUT_WITHIN)[0]
    except subprocess.TimeoutExpired as expired:
        output = expired.output or b""
    return output.decode(errors="replace")


def is_alive(pid: int, since: float | None = None) -> bool:
    """With `since`, a process that started after that time has merely been given the same id."""
    import psutil

    try:
        process = psutil.Process(pid)
        started_before = since is None or process.create_time() <= since + _CLOCK_SLACK
        return pid > 0 and started_before and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return pid > 0
