"""A worker that is a child process of the host."""

import contextlib
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from onnx_matrix import processes, storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import variables
from onnx_matrix.platforms.base import Environment, ExitStatus, worker_command
from onnx_matrix.reasons import Reason

_LOG_TAIL_BYTES = 8000


class ProcessTransport:
    shares_files = True

    def __init__(self, environment: Environment, program: Path, wrapper: Sequence[str] = ()) -> None:
        """Start the worker. `wrapper` goes before its command, as an emulator does."""
        self._scratch = storage.scratch_path()
        self._scratch.mkdir()
        command = [*wrapper, *worker_command(environment, str(program), environment.site, str(self._scratch))]
        with (self._scratch / "worker.log").open("wb") as log:
            try:
                self._process = processes.spawn(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=variables.for_process(environment),
                    cwd=self._scratch,
                )
            except OSError as error:
                raise Unavailable(Reason.NO_PYTHON, f"Cannot start {command[0]}: {error.strerror}.") from None
        assert self._process.stdout and self._process.stdin
        self.reader: IO[bytes] = self._process.stdout
        self.writer: IO[bytes] = self._process.stdin

    def kill(self) -> None:
        processes.kill(self._process)

    def close(self) -> ExitStatus:
        self.kill()
        code = self._process.wait()
        for stream in (self.reader, self.writer):
            with contextlib.suppress(OSError):
                stream.close()
        log_tail = b""
        with contextlib.suppress(OSError):
            log_tail = (self._scratch / "worker.log").read_bytes()[-_LOG_TAIL_BYTES:]
        shutil.rmtree(self._scratch, ignore_errors=True)
        return ExitStatus(code, log_tail.decode(errors="replace"))
