"""Failures that look like the runtime's and are the machine's. They are `unavailable`, so never stored."""

from __future__ import annotations

import errno
import os
import re

from .adapter import Message

# A failed write can leave a little room, where the file system would not split it.
_ROOM = 1 << 20
_NO_ROOM = re.compile(
    r"No space left on device|(Disk|Disc) quota exceeded|File too large|File size limit exceeded"
    r"|not enough space on the disk|No usable temporary directory"
)
# NVIDIA's libraries are opened only when an operator needs one, so the proof of a cell does not meet this.
_NO_LIBRARY = re.compile(
    r"(cuDNN|cuFFT) is (unavailable|not available).*|cuDNN handle is required.*"
    r"|NVRTC library could not be loaded|CUDNN_STATUS_SUBLIBRARY_\w+"
    r"|(Could not load library|Unable to load (any of|any|library:?)) \{?(lib)?(cudnn|cudart|nvinfer).*"
)


def behind(job: Message, reply: Message) -> Message | None:
    """The ending to report in place of the reply's, where the machine is at fault."""
    # The answer to a question can rest on files that were cut short, with no failure to show for it.
    if reply["state"] == "unavailable" or (reply["state"] == "ok" and not job.get("ask")):
        return None
    detail = reply.get("detail", "")
    # cuDNN prints why and aborts. In the log of a job that lived, the same words are only a warning.
    last_words = reply["log"] if reply["state"] == "crash" else ""
    complaint = _NO_ROOM.search(f"{detail}\n{reply['log']}")
    if complaint:
        return no_room(f"The job could not write a file: {complaint.group()}.")
    # Runtimes seldom say why a write failed, and some do not notice until they read the file back.
    for folder in (job["scratch"], _temporary_folder()):
        if _is_full(folder):
            return no_room(f"The job failed while the disk that holds {folder} was full.")
    complaint = _NO_LIBRARY.search(f"{detail}\n{last_words}")
    if complaint:
        detail = f"A library that this model needs cannot be loaded: {complaint.group().strip()[:500]}"
        return {"state": "unavailable", "reason": "no-library", "detail": detail}
    return None


def no_room(what: str) -> Message:
    return {"state": "unavailable", "reason": "disk-full", "detail": f"{what} Make room, and run again."}


def _temporary_folder() -> str:
    """The folder that native code uses. Python's `tempfile` would pass over it when it is full."""
    return os.environ.get("TEMP" if os.name == "nt" else "TMPDIR") or "/tmp"


def _is_full(folder: str) -> bool:
    """Found by writing, since a quota and the blocks kept for root do not show in the free space."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_ROOM))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False
