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
    """Return the job with another path in place of each that Windows cannot spell."""
    links = os.path.join(job["scratch"], "links")
    shutil.rmtree(links, ignore_errors=True)
    model = _fit_path(job["model"], os.path.join(links, "model"), job["external_files"])
    libraries = []
    for number, library in enumerate(job["libraries"]):
        libraries.append(_fit_path(library, os.path.join(links, str(number)), []))
    return {**job, "model": model, "libraries": libraries}


def _is_fit(path: str) -> bool:
    return len(path) <= _MAX_LENGTH and not _UNFIT.search(path)


def _fit_path(path: str, new_folder: str, external_files: list[str]) -> str:
    """Return the path, or one to the same file through `new_folder`.

    ONNX Runtime takes external data from a folder that is a link, but not from a file that is one.
    """
    if _is_fit(path):
        return path
    folder, name = os.path.split(path)
    if _is_fit(f"/{name}"):
        os.makedirs(os.path.dirname(new_folder), exist_ok=True)
        os.symlink(folder, new_folder)
        return os.path.join(new_folder, name)
    os.makedirs(new_folder)
    for external in external_files:
        copy = os.path.join(new_folder, external)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copyfile(os.path.join(folder, external), copy)
    link = os.path.join(new_folder, "onnx-matrix-link" + os.path.splitext(name)[1])
    os.symlink(path, link)
    return link
