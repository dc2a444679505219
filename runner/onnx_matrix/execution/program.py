"""The worker's code, as it is handed to an environment."""

import functools
import glob
import hashlib
import os
import shutil
from pathlib import Path

from onnx_matrix import storage

_SOURCE = Path(__file__).parents[1] / "worker"
_MAIN = "from matrix_worker.serve import main\n\nmain()\n"


@functools.cache
def code_digest() -> str:
    hasher = hashlib.sha256()
    for name in sorted(glob.glob("**/*.py", root_dir=_SOURCE, recursive=True)):
        with open(os.path.join(_SOURCE, name), "rb") as file:
            hasher.update(name.replace(os.sep, "/").encode() + b"\0" + file.read())
    return hasher.hexdigest()[:16]


def folder() -> Path:
    """A folder that Python can run, holding nothing of the host's but the worker."""
    target = storage.cache_root() / "workers" / code_digest()
    if not target.exists():
        draft = storage.scratch_path()
        shutil.copytree(_SOURCE, draft / "matrix_worker", ignore=shutil.ignore_patterns("__pycache__"))
        (draft / "__main__.py").write_text(_MAIN)
        target.parent.mkdir(exist_ok=True)
        try:
            draft.rename(target)
        except OSError:
            if not target.exists():  # otherwise another run was first
                raise
    return target
