"""A folder of blobs for one job. Wine reads a whole folder to find that a name is not in it, in any case."""

from __future__ import annotations

import contextlib
import filecmp
import os
import shutil
from typing import Iterable, Iterator

from ..adapter import Job
from ..protocol import Value


@contextlib.contextmanager
def own_folder(job: Job) -> Iterator[str]:
    """Give a folder with links to the job's inputs, and afterwards move its outputs to the host's blobs."""
    folder = os.path.join(job["scratch"], "blobs")
    os.mkdir(folder)
    try:
        inputs: set[str] = set()
        for data_set in job["data_sets"]:
            inputs.update(_names(data_set.values()))
        for name in inputs:
            os.symlink(os.path.join(job["blobs"], name), os.path.join(folder, name))
        yield folder
        for entry in list(os.scandir(folder)):
            if not entry.is_symlink() and not entry.name.endswith(".part"):
                _store(entry.path, os.path.join(job["blobs"], entry.name))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _names(values: Iterable[Value]) -> Iterator[str]:
    for value in values:
        if value["kind"] == "tensor":
            yield value["blob"]
        yield from _names(value.get("items", ()))


def _store(path: str, target: str) -> None:
    if not os.path.exists(target) or not filecmp.cmp(path, target, shallow=False):
        os.replace(path, target)
