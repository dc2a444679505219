"""What a timed job reads from the system: the time of a call, and the process's peak memory."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import sys
import time
from typing import Callable, TypeVar

T = TypeVar("T")


class Stopwatch:
    """Times calls. For a process that is kept to one core, it leaves out the time spent waiting for that."""

    def __init__(self, on_one_core: bool) -> None:
        self.seconds: list[float] = []
        self._schedules = []
        paths = glob.glob("/proc/self/task/*/schedstat") if on_one_core else []  # only Linux has them
        for path in paths:
            with contextlib.suppress(OSError):  # the thread has ended
                self._schedules.append(os.open(path, os.O_RDONLY))

    def time(self, action: Callable[[], T]) -> T:
        """Call the action, note its time, and return its result."""
        waited_before = self._waited_so_far()
        worked_before = time.process_time()
        began = time.perf_counter()
        result = action()
        elapsed = time.perf_counter() - began
        worked = time.process_time() - worked_before
        waited = self._waited_so_far() - waited_before
        self.seconds.append(own_seconds(elapsed, waited, worked))
        return result

    def close(self) -> None:
        for schedule in self._schedules:
            os.close(schedule)

    def _waited_so_far(self) -> float:
        """Return how long the threads have been ready to run and had no core."""
        nanoseconds = 0
        if sys.platform == "linux":
            for schedule in self._schedules:
                with contextlib.suppress(ProcessLookupError):
                    nanoseconds += int(os.pread(schedule, 100, 0).split()[1])
        return nanoseconds / 1e9


def own_seconds(elapsed: float, waited: float, worked: float) -> float:
    """Return a call's time without its waits for a core. Sleeping, as for a disk or a lock, still counts.

    Threads also wait for each other, so the processor time that they worked is the least that it can be.
    """
    return min(elapsed, max(elapsed - waited, worked))


def peak_memory() -> int | None:
    """Return the most bytes that this process has had resident, or None if the system does not tell."""
    if sys.platform == "win32":
        counters = MemoryCounters()
        this_process = ctypes.c_void_p(-1)
        ask = ctypes.windll.kernel32.K32GetProcessMemoryInfo
        if not ask(this_process, ctypes.byref(counters), ctypes.sizeof(counters)):
            return None
        return int(counters.PeakWorkingSetSize)
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Not ru_maxrss, which on Linux starts at the peak of whatever started this process.
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as lines:
        for line in lines:
            if line.startswith(b"VmHWM:"):
                return int(line.split()[1]) * 1024
    return None


class MemoryCounters(ctypes.Structure):
    """PROCESS_MEMORY_COUNTERS of psapi.h."""

    _fields_ = (
        ("cb", ctypes.c_uint32),
        ("PageFaultCount", ctypes.c_uint32),
        ("PeakWorkingSetSize", ctypes.c_size_t),
        ("others", ctypes.c_size_t * 7),
    )
