"""Checks that the files which a job reads are the ones that its case was made from."""

import contextlib
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case, Model
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.errors import ModelError, Unavailable
from onnx_matrix.reasons import Reason
from onnx_matrix.values import blob_names


class FileChanged(Unavailable):
    """A file that a job needs is no longer what its case was made from."""


def is_unchanged(model: Model) -> bool:
    """Whether the model's files still hold what was read from them."""
    try:
        return model_digest(Path(model.path), model.external) == model.digest
    except OSError:
        return False


def require_unchanged(model: Model) -> None:
    """Raise `ModelError` unless the model's files still hold what was read from them."""
    if not is_unchanged(model):
        raise ModelError(f"{model.path} or its external data changed during the run.", "Run again.")


def library_digests(case: Case) -> tuple[str, ...]:
    """Return the hash of each custom-operator library; empty for one that cannot be read."""
    digests = []
    for library in case.libraries:
        try:
            digests.append(storage.file_digest(Path(library)))
        except OSError:
            digests.append("")
    return tuple(digests)


def stamps(case: Case) -> list[storage.Stamp]:
    """Return stamps of the model, its external data and its libraries. Any write changes them."""
    model = Path(case.model.path)
    external = [model.parent / name for name in case.model.external]
    file_stamps = []
    for file in (model, *external, *map(Path, case.libraries)):
        with contextlib.suppress(OSError):
            file_stamps.append(storage.stamp(file))
    return file_stamps


def model_changed(case: Case) -> FileChanged:
    detail = f"{case.model.path} or a file that it needs changed during the run. Run again."
    return FileChanged(Reason.MODEL_CHANGED, detail)


def check_files(case: Case, libraries: tuple[str, ...]) -> None:
    """Raise `FileChanged` unless the model is as it was read, and the libraries have these hashes."""
    if not is_unchanged(case.model) or library_digests(case) != libraries:
        raise model_changed(case)


def check_inputs(case: Case) -> None:
    """Raise `FileChanged` unless the case's inputs are intact in the cache."""
    blobs = storage.cached_blobs()
    for name in blob_names(*case.all_inputs):
        if not blobs.has(name):
            detail = f"The input {blobs.path(name)} was damaged during the run. Run again, which mends it."
            raise FileChanged(Reason.CACHE_DAMAGED, detail)
