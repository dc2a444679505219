"""Names by which a Windows program can open the user's files."""

from __future__ import annotations

import os
import re
import shutil

from ..adapter import Job

# Windows forbids some characters, drops a dot or a space at the end of a name, and reserves some names.
_UNFIT = re.compile(r"""[^ -~]|[\\:*?"<>|]|[. ](/|$)|/(con|prn|aux|nul|com\d|lpt\d)(\.|/|$)""", re.IGNORECASE)
# Below Windows' limit of 260, with room for the names of external data.
_MAX_LENGTH = 180


def with_fit_paths(job: Job) -> Job:
    """Return the job with a link in place of each path that Windows cannot spell."""
    links = os.path.join(job["scratch"], "links")
    shutil.rmtree(links, ignore_errors=True)
    model = _fit_path(job["model"], os.path.join(links, "model"))
    libraries = []
    for number, library in enumerate(job["libraries"]):
        libraries.append(_fit_path(library, os.path.join(links, str(number))))
    return {**job, "model": model, "libraries": libraries}


def _fit_path(path: str, folder: str) -> str:
    """Return the path, or a link to its file in `folder`, beside links to the file's neighbours."""
    if len(path) <= _MAX_LENGTH and not _UNFIT.search(path):
        return path
    os.makedirs(folder)
    for entry in os.scandir(os.path.dirname(path)):
        os.symlink(entry.path, os.path.join(folder, entry.name))
    link = os.path.join(folder, "onnx-matrix-link" + os.path.splitext(path)[1])
    os.symlink(path, link)
    return link
