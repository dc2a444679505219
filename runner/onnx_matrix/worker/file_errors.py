"""Tells the worker's own failures to read and write from those of the runtime."""

from __future__ import annotations

import contextlib
import errno
import signal
import sys
from typing import Iterator

from .adapter import Unavailable


def set_file_size_limit_fatal(fatal: bool) -> bool:
    """Choose whether a write beyond the limit on file size kills this process. Return the earlier choice.

    Python ignores the limit's signal, and a runtime then reports the failed write as anything at all.
    """
    if sys.platform == "win32":
        return False
    earlier = signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    return earlier == signal.SIG_DFL


@contextlib.contextmanager
def own_file_errors(task: str) -> Iterator[None]:
    """Raise `Unavailable` for a failure inside, so that it is not reported or cached as the runtime's."""
    was_fatal = set_file_size_limit_fatal(False)  # so that a half-written output is removed
    try:
        yield
    except (OSError, ValueError) as error:
        detail = f"Cannot {task}: {error}"
        raise Unavailable("disk-full" if is_full(error) else "system-error", detail) from None
    finally:
        set_file_size_limit_fatal(was_fatal)


def is_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
