"""Serves the host from Linux, where it can hold each Windows job to its limits and outlive its crash."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from typing import TypedDict

from .. import deaths, log, protocol, supervision
from ..adapter import Job
from ..job_report import read_report
from ..protocol import Config, Reply
from ..serve import send, with_own_paths
from . import blobs, endings, entry, import_pack, server
from .paths import with_fit_paths
from .windows_process import WindowsProcess

_HOST = 0  # the descriptor that the host writes to
_SERVER_END_SECONDS = 0.05


class Settings(TypedDict):
    """The supervisor's first argument. The command of an ordinary worker follows it."""

    loader: str
    server: str
    prefix: str
    variables: dict[str, str]
    """What Wine needs. They replace any of this process's own."""
    can_fork: bool
    key: str
    """Names the Python and the packages."""


def main() -> None:
    program = sys.argv[1]
    settings: Settings = json.loads(sys.argv[2])
    python = sys.argv[3]
    config: Config = json.loads(sys.argv[-1])
    config["fork"] = config["fork"] and settings["can_fork"]
    pack = os.path.join(config["scratch"], "imports.bin")
    arguments = [json.dumps(config), json.dumps(settings["can_fork"]), pack]
    command = [settings["loader"], python, *entry("packed_imports", program), *arguments]
    listing = os.path.join(program, f"imports-{settings['key']}.json")
    supervision.offer_to_the_oom_killer()
    try:
        with contextlib.suppress(supervision.HostGone, BrokenPipeError):
            was_listed = import_pack.write_pack(listing, pack)
            supervisor = _Supervisor(settings, command, config["scratch"])
            if not was_listed:
                import_pack.save_listing(listing, supervisor.ready_process().imported)
            _serve(supervisor, config["scratch"])
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
    # The host gave this process a group of its own, and may itself have been killed.
    server.end_programs(server.variables_for(config["scratch"])["WINEPREFIX"])
    os.killpg(os.getpid(), signal.SIGKILL)


def _serve(supervisor: _Supervisor, scratch: str) -> None:
    writer = sys.stdout.buffer
    send(writer, {"kind": "ready", "protocol": protocol.VERSION, "ran": supervisor.ready_process().ran})
    for line in iter(sys.stdin.buffer.readline, b""):
        try:
            reply = supervisor.run(with_own_paths(json.loads(line), scratch))
        except OSError as error:
            ending = protocol.failure("unavailable", "worker-failed", f"Cannot start: {str(error)[-500:]}")
            reply = protocol.reply(ending, outputs=[], log="", seconds=0.0)
        send(writer, reply)
        supervisor.replace_if_spent()


class _Supervisor:
    def __init__(self, settings: Settings, command: list[str], scratch: str) -> None:
        self._server_program = settings["server"]
        self._command = command
        self._is_amx_withheld = not settings["can_fork"] and endings.cpu_has_amx()
        self._env = {**os.environ, **settings["variables"], **server.variables_for(scratch)}
        server.copy_prefix(settings["prefix"], self._env["WINEPREFIX"])
        self._server = server.start(self._server_program, self._env)
        self._process = WindowsProcess(command, self._env, _HOST)

    def replace_if_spent(self) -> None:
        """Start another Windows process unless this one is fit for a job, and a server if that has ended."""
        self._process.end_fork()
        has_server = self._server.poll() is None
        if has_server and not self._process.is_spent and not self._process.has_died():
            return
        self._process.close()
        if not has_server:
            self._server = server.start(self._server_program, self._env)
        self._process = WindowsProcess(self._command, self._env, _HOST)

    def ready_process(self) -> WindowsProcess:
        """Return a process that has imported the runtime. Raises `OSError` with what it printed instead."""
        self.replace_if_spent()
        if not self._process.wait_until_ready():
            self._process.is_spent = True
            printed = self._process.complaints.strip() or "Wine ended or stalled, and gave no reason."
            raise OSError(f"{printed}\n{endings.complaint_in(printed)}".strip())
        return self._process

    def run(self, job: Job) -> Reply:
        """Run the job. If it fails in a fork, let a process of its own decide."""
        process = self.ready_process()
        if not process.is_fit_for(job):
            process.is_spent = True
            process = self.ready_process()
        first = self._run_in(process, job, may_fork=True)
        if not process.ran_in_fork or self._server.poll() is not None:
            return first
        if job["kind"] == "batch":  # its failures are only suspects, which jobs of their own confirm
            return first
        if not endings.may_come_from_forking(first, process.was_asleep):
            return first
        process.end_fork()
        process.is_spent = True
        second = self._run_in(self.ready_process(), job, may_fork=False)
        if first["state"] == "crash" and second["state"] == "ok":
            return protocol.reply(endings.unconfirmed_crash(first), [], first["log"], first["seconds"])
        return second

    def _run_in(self, process: WindowsProcess, job: Job, may_fork: bool) -> Reply:
        started = time.monotonic()
        report = supervision.new_report(job)
        if os.path.getsize(log.path(job)):
            os.truncate(log.path(job), 0)  # the Windows process keeps it open
        with blobs.own_folder(job) as folder:
            code, stop = process.run({**with_fit_paths(job), "blobs": folder}, report, may_fork)
        outputs, ending = read_report(report)
        printed = log.tail(job) + process.complaints
        if stop:
            ending.update(deaths.from_stop(job, stop, 0))
        elif code is None:
            ending.update(endings.wine_failed("a process that the job relied on has ended"))
        elif code or not ending:
            ending.update(endings.from_exit_code(code, self._is_amx_withheld))
        if ending["state"] != "ok":
            complaint = endings.complaint_in(process.complaints) or self._why_server_ended()
            if complaint:
                ending.update(endings.wine_failed(complaint))
        return supervision.conclude(job, ending, outputs, printed, time.monotonic() - started)

    def _why_server_ended(self) -> str:
        """Say that the server has ended, if so. Its programs then exit as if of their own accord."""
        try:
            return f"its server ended with code {self._server.wait(_SERVER_END_SECONDS)}"
        except subprocess.TimeoutExpired:
            return ""
