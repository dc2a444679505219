"""Packs the bytecode that a Windows Python is about to import into one file, for `packed_imports.py`.

Only the list of modules is kept between runs. The bytecode is read anew, and is what Python would read.
"""

from __future__ import annotations

import contextlib
import json
import marshal
import os
import struct

_MARSHAL_VERSION = 4  # every supported Python reads it
# Flags of a .pyc file, from PEP 552.
_BY_TIMESTAMP = 0
_UNCHECKED = 1


def write_pack(listing: str, pack: str) -> bool:
    """Pack the listed modules whose bytecode is up to date. Return whether there was a list."""
    modules = {}
    files = _read_listing(listing)
    for name, (origin, cached) in files.items():
        with contextlib.suppress(OSError, struct.error):
            with open(_on_linux(cached), "rb") as file:
                pyc = file.read()
            if _is_current(pyc, os.stat(_on_linux(origin))):
                modules[name] = (origin, pyc)
    with open(pack, "wb") as output:
        output.write(marshal.dumps(modules, _MARSHAL_VERSION))
    return bool(files)


def save_listing(listing: str, files: dict[str, list[str]]) -> None:
    """Keep the list for later runs. It is only for speed, so failure is ignored."""
    draft = f"{listing}.{os.getpid()}.part"
    with contextlib.suppress(OSError):
        with open(draft, "w") as file:
            json.dump(files, file)
        os.replace(draft, listing)


def _read_listing(listing: str) -> dict[str, tuple[str, str]]:
    try:
        with open(listing) as file:
            return {name: (origin, cached) for name, (origin, cached) in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _on_linux(path: str) -> str:
    """Translate a path on drive Z:, which is the root of Linux."""
    without_drive = path[2:] if path[1:2] == ":" else path
    return without_drive.replace("\\", "/")


def _is_current(pyc: bytes, source: os.stat_result) -> bool:
    flags, time, size = struct.unpack_from("<III", pyc, 4)
    if flags == _BY_TIMESTAMP:
        return (time, size) == (int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)
    return bool(flags == _UNCHECKED)
