"""Reading files, and writes that a kill or a second run cannot leave half made."""

import contextlib
import errno
import math
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onnx_matrix.errors import InputError

CHUNK = 1 << 20
UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")
"""Encodings that need no guess: UTF-8, or a byte-order mark."""
_EDITORS_SAVE = (*UNICODE, "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp932")
# Seconds between attempts to rename, about five in all.
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2) if sys.platform == "win32" else ()


def is_full(error: OSError) -> bool:
    """Whether a write failed for lack of room: on the disk, in a quota, or under a limit on file size."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder, replacing a file that is at `target`.

    Windows refuses while another run or a virus scanner has either of them open, so there it waits a while.
    """
    for pause in _PAUSES:
        try:
            os.replace(source, target)
            return
        except PermissionError:
            time.sleep(pause)
    os.replace(source, target)


def write_atomically(path: Path, data: bytes | memoryview) -> None:
    write_pieces(path, [data])


def write_pieces(path: Path, pieces: Iterable[bytes | memoryview]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.part")
    try:
        if not os.path.isdir(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(pieces)
        move(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
        try:
            shutil.copyfile(source, draft)
            move(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def read_chunks(path: Path, offset: int = 0, size: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        left = size
        while chunk := file.read(CHUNK if left is None else min(CHUNK, left)):
            if left is not None:
                left -= len(chunk)
            yield chunk


def read_text(path: Path, encodings: Sequence[str] = _EDITORS_SAVE) -> str:
    """A text file in one of `encodings`, with Unix line ends.

    Choosing among code pages is a guess, so a file whose strings are data takes `UNICODE`.
    """
    from charset_normalizer import from_bytes

    text = from_bytes(path.read_bytes(), cp_isolation=list(encodings), preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"{path} is not text, or its encoding cannot be told.", "Save it as UTF-8.")
    return _with_unix_line_ends(str(text))


def read_data_text(path: Path) -> tuple[str, bool]:
    """A text file that need not look like prose, and whether it is Unicode.

    Any other is read as Windows-1252: a few short values are too little to tell one code page from another.
    """
    from charset_normalizer import from_bytes

    data = path.read_bytes()
    unicode = from_bytes(data, cp_isolation=list(UNICODE), threshold=math.inf).best()
    text = data.decode("cp1252", "replace") if unicode is None else str(unicode)
    return _with_unix_line_ends(text), unicode is not None


def _with_unix_line_ends(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
