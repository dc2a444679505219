"""The worker's code, as it is handed to an environment."""

import functools
import glob
import hashlib
import os
from pathlib import Path

from onnx_matrix import storage

_SOURCE = Path(__file__).parents[1] / "worker"
_MAIN = b"from matrix_worker.serve import main\n\nmain()\n"


@functools.cache
def _files() -> dict[str, bytes]:
    """Return the content of each file in the worker's folder, by its relative path."""
    files = {"__main__.py": _MAIN}
    names = glob.glob("**/*.py", root_dir=_SOURCE, recursive=True) + glob.glob("web/*.*", root_dir=_SOURCE)
    for name in sorted(names):
        files[f"matrix_worker/{name.replace(os.sep, '/')}"] = (_SOURCE / name).read_bytes()
    return files


@functools.cache
def code_digest() -> str:
    hasher = hashlib.sha256()
    for name, content in _files().items():
        hasher.update(name.encode() + b"\0" + content)
    return hasher.hexdigest()[:16]


def folder() -> Path:
    """Return a folder that Python can run, holding only the workers. A damaged file is written again."""
    target = storage.cache_root() / "workers" / code_digest()
    for name, content in _files().items():
        file = os.path.join(target, name)
        if not _holds(file, content):
            storage.write_atomically(Path(file), content)
    return target


def _holds(file: str, content: bytes) -> bool:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read() == content
    except OSError:
        return False
