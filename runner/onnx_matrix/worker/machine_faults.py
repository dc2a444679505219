"""Failures that look like the runtime's and are the machine's. They are `unavailable`, so never stored."""

from __future__ import annotations

import errno
import os
import re

from .adapter import Job
from .protocol import Ending, failure

# A failed write can leave a little room, where the file system would not split it.
_MIN_ROOM = 1 << 20
_NO_ROOM = (
    r"No space left on device|(Disk|Disc) quota exceeded|File too large|File size limit exceeded"
    r"|not enough space on the disk|No usable temporary directory"
)
# NVIDIA's libraries are opened only when an operator needs one, so the smoke test does not meet this.
_NO_LIBRARY = (
    r"(cuDNN|cuFFT) is (unavailable|not available).*|cuDNN handle is required.*"
    r"|NVRTC library could not be loaded|CUDNN_STATUS_SUBLIBRARY_\w+"
    r"|(Could not load library|Unable to load (any of|any|library:?)) \{?(lib)?(cudnn|cudart|nvinfer).*"
)


def find(job: Job, ending: Ending, printed: str) -> Ending | None:
    """Return the ending to report in place of this one if the machine is at fault, and otherwise None."""
    if ending["state"] == "unavailable":
        return None
    # The answer of any other kind of job can rest on files that were cut short, with no failure to show.
    if ending["state"] == "ok" and job["kind"] in ("run", "timed", "batch"):
        return None
    detail = ending.get("detail", "")
    complaint = re.search(_NO_ROOM, f"{detail}\n{printed}")
    if complaint:
        return no_room(f"The job could not write a file: {complaint.group()}.")
    # Runtimes seldom say why a write failed, and some do not notice until they read the file back.
    for folder in (job["scratch"], _temporary_folder()):
        if _is_full(folder):
            return no_room(f"The job failed while the disk that holds {folder} was full.")
    # cuDNN prints why and aborts. In the log of a job that lived, the same words are only a warning.
    crash_log = printed if ending["state"] == "crash" else ""
    complaint = re.search(_NO_LIBRARY, f"{detail}\n{crash_log}")
    if complaint:
        detail = f"A library that this model needs cannot be loaded: {complaint.group().strip()[:500]}"
        return failure("unavailable", "no-library", detail)
    return None


def no_room(what: str) -> Ending:
    return failure("unavailable", "disk-full", f"{what} Make room, and run again.")


def _temporary_folder() -> str:
    """Return the folder that native code uses. Python's `tempfile` would pass over it when it is full."""
    return os.environ.get("TEMP" if os.name == "nt" else "TMPDIR") or "/tmp"


def _is_full(folder: str) -> bool:
    """Whether a write there fails. A quota and the blocks kept for root do not show in the free space."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_MIN_ROOM))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False
