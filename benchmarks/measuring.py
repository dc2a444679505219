"""Timing commands side by side."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

OURS = [str(Path(sys.executable).with_name("onnx-matrix"))]
HERE = Path(__file__).parent

Command = Sequence[object]


@dataclass(frozen=True)
class Row:
    work: str
    figures: str
    ratio: str
    target: str
    holds: bool


def run(command: Command, cwd: Path, env: dict[str, str] | None = None, codes: Sequence[int] = (0,)) -> float:
    """Wall seconds. A command that ends otherwise than it should stops the benchmark."""
    began = time.perf_counter()
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    if done.returncode not in codes:
        sys.exit(
            f"{' '.join(words)[:300]} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        )
    return time.perf_counter() - began


def run_watched(command: Command, cwd: Path, env: dict[str, str] | None = None) -> tuple[float, float]:
    """Wall seconds, and the peak memory in MB of that process alone, without the workers that it starts."""
    began, peak = time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), stdout=quiet, stderr=quiet
    )
    while True:
        peak = max(peak, _peak(process.pid))
        with contextlib.suppress(subprocess.TimeoutExpired):
            if process.wait(0.02):
                sys.exit(f"{' '.join(map(str, command))[:300]} exited {process.returncode}")
            return time.perf_counter() - began, peak / 1e6


def _peak(pid: int) -> int:
    """Linux keeps the high-water mark; elsewhere, sampling has to catch it."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss
    return 0


def medians(rounds: int, *timed: Callable[[], float]) -> list[float]:
    """Return each one's median time. They take turns, so that a slow moment falls on all alike."""
    times = []
    for _ in range(rounds):
        times.append([measure() for measure in timed])
    return [statistics.median(column) for column in zip(*times, strict=True)]
