"""Checks that the files which a job reads are the ones that its case was made from."""

import contextlib
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.cases import Case, Model
from onnx_matrix.cases.digests import model_digest
from onnx_matrix.errors import ModelError, Unavailable
from onnx_matrix.values import blob_names


class Changed(Unavailable):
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
    """The hash of each custom-operator library; empty for one that cannot be read."""
    digests = []
    for library in case.libraries:
        try:
            digests.append(storage.file_digest(Path(library)))
        except OSError:
            digests.append("")
    return tuple(digests)


def stamps(case: Case) -> list[storage.Stamp]:
    """Differs after a write to the model, its external data or its libraries, even one that was undone."""
    model = Path(case.model.path)
    external = [model.parent / name for name in case.model.external]
    found = []
    for file in (model, *external, *map(Path, case.libraries)):
        with contextlib.suppress(OSError):
            found.append(storage.stamp(file))
    return found


def model_changed(case: Case) -> Changed:
    detail = f"{case.model.path} or a file that it needs changed during the run. Run again."
    return Changed("model-changed", detail)


def check(case: Case, libraries: tuple[str, ...]) -> None:
    """Raise `Changed` unless the model, its inputs and the libraries with these hashes are intact."""
    if not is_unchanged(case.model) or library_digests(case) != libraries:
        raise model_changed(case)
    blobs = storage.cached_blobs()
    inputs = [data_set.inputs for data_set in case.data_sets]
    for name in blob_names(*inputs):
        if not blobs.has(name):
            detail = f"The input {blobs.path(name)} was damaged during the run. Run again, which mends it."
            raise Changed("cache-damaged", detail)
