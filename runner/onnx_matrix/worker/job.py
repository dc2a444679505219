"""One job, in a process of its own: open the model, run each data set, store the outputs."""

from __future__ import annotations

import contextlib
import errno
import signal
import sys
import traceback
from typing import Any, Callable, Iterator

from . import codec, script
from .adapter import Adapter, Message, Unavailable, Unsupported

_OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "Failed to allocate memory", "out of memory")


def perform(adapter: Adapter, job: Message, tell: Callable[[Message], None]) -> None:
    """Tell of each data set as it ends, so that a crash on a later one keeps it."""
    try:
        if job.get("ask"):
            asked: Any = adapter
            answer = script.run_script if job["ask"].startswith("script ") else asked.answer
            tell({"state": "ok", "answer": answer(job)})
            return
        session = adapter.open_model(job)
        try:
            for inputs in job["data_sets"]:
                with _our_files("read the inputs"):
                    feeds = {name: codec.read(value, job["blobs"]) for name, value in inputs.items()}
                outputs = session.run(feeds)
                with _our_files("store the outputs"):
                    stored = {name: codec.write(item, job["blobs"]) for name, item in outputs.items()}
                tell({"output": stored})
            facts = session.facts()
        finally:
            session.close()
        tell({"state": "ok", "ran": facts})
    except Exception as error:
        if not isinstance(error, (Unsupported, Unavailable)):
            traceback.print_exc(limit=-3)
        tell(_failure(error))


def file_size_limit_kills(kills: bool) -> None:
    """Python ignores the limit's signal, and a runtime then reports the failed write as anything at all."""
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kills else signal.SIG_IGN)


@contextlib.contextmanager
def _our_files(task: str) -> Iterator[None]:
    """A failure here is not the runtime's, and must not be reported or cached as its error."""
    file_size_limit_kills(False)  # so that a half-written output is removed
    try:
        yield
    except (OSError, ValueError) as error:
        reason = "disk-full" if _is_full(error) else "system-error"
        raise Unavailable(reason, f"Cannot {task}: {error}") from None
    finally:
        file_size_limit_kills(True)


def _is_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _failure(error: Exception) -> Message:
    text = str(error).encode("utf-8", "backslashreplace").decode()
    detail = " ".join(text.split())[:2000] or type(error).__name__
    if isinstance(error, Unsupported):
        return {"state": "unsupported", "reason": "unsupported", "detail": detail}
    if isinstance(error, Unavailable):
        return {"state": "unavailable", "reason": error.reason, "detail": detail}
    if _is_full(error):
        return {"state": "unavailable", "reason": "disk-full", "detail": f"The disk is full: {detail}"}
    if isinstance(error, MemoryError) or any(sign in detail for sign in _OUT_OF_MEMORY):
        return {"state": "crash", "reason": "out-of-memory", "detail": f"Ran out of memory: {detail}"}
    return {"state": "error", "reason": "runtime-error", "detail": detail}
