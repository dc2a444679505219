"""A real Dask scheduler and workers on loopback, each a process with a cache of its own."""

import json
import os
import subprocess
import sys
import time

from onnx_matrix import storage
from support import COMMAND


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


class Cluster:
    def __init__(self, home, scheduler_flags=()):
        self.home = home
        self.processes = {}
        loopback = (
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            "--dashboard-address",
            "127.0.0.1:0",
            "--no-dashboard",
        )
        file = home / "scheduler.json"
        scheduler = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--scheduler-file", file]
        self._start("scheduler", [*scheduler, *loopback, *scheduler_flags])
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, *names, flags=()):
        for name in names:
            # Only uv's downloads are shared, to spare the network.
            env = {
                "ONNX_MATRIX_CACHE": str(self.home / name),
                "UV_CACHE_DIR": str(storage.cache_root() / "downloads/uv"),
            }
            self._start(
                name, [*COMMAND, "worker", self.address, "--jobs", "1", "--no-emulation", *flags], env
            )
        for name in names:
            wait_for(lambda name=name: "Serving" in self.log(name) or self.processes[name].poll() is not None)
            assert "Serving" in self.log(name), self.log(name)

    def log(self, name):
        return (self.home / f"{name}.log").read_text()

    def _start(self, name, words, env=None):
        with (self.home / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, words)), env=os.environ | (env or {}), stdout=log, stderr=log, cwd=self.home
            )

    def close(self):
        for process in reversed(self.processes.values()):
            process.kill()
            process.wait()
