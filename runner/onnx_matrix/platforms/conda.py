"""Interpreters, emulators and system libraries from conda-forge."""

import json
import os
import shutil
import sys
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.errors import Unavailable
from onnx_matrix.platforms import system
from onnx_matrix.platforms.base import Say

READY = "ready.json"
_TIMEOUT = 1800


def channel() -> str:
    return os.environ.get("ONNX_MATRIX_CONDA_CHANNEL") or "conda-forge"


def location(name: str, specs: list[str], subdir: str) -> Path:
    return storage.cache_root() / "tools" / f"{name}-{subdir}-{storage.digest(specs)[:8]}"


def packages(prefix: Path) -> list[str] | None:
    """What a finished prefix holds, as `name==version`."""
    return storage.recall(prefix / READY, list[str])


def provide(name: str, specs: list[str], subdir: str, say: Say) -> Path:
    """A prefix cannot be moved, so it is built in place, and counts only once it is marked ready."""
    prefix = location(name, specs, subdir)
    if packages(prefix) is not None:
        return prefix
    with storage.locked(prefix.name):
        if packages(prefix) is None:
            say(f"Fetching {name} for {subdir} from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            listing = storage.scratch_path(".json")
            order = {
                "specs": specs,
                "subdir": subdir,
                "prefix": str(prefix),
                "cache": str(storage.cache_folder("downloads") / "conda"),
                "channel": channel(),
                "listing": str(listing),
            }
            # In a process of its own, so that Ctrl-C can end it at once.
            script = Path(__file__).with_name("conda_install.py")
            code, output = system.call(
                [sys.executable, "-P", str(script), json.dumps(order)], timeout=_TIMEOUT
            )
            if code:
                shutil.rmtree(prefix, ignore_errors=True)
                last = output.strip().rpartition("\n")[2]
                raise Unavailable("install-failed", f"Cannot fetch {name} from conda-forge: {last}", output)
            storage.save(prefix / READY, json.loads(listing.read_text()))
    return prefix
