"""A model's files of external data: checking them, and putting them where runtimes accept them."""

import os
import shutil
from pathlib import Path, PurePosixPath, PureWindowsPath

from onnx_matrix import storage
from onnx_matrix.cases.files import file_kinds
from onnx_matrix.errors import ModelError
from onnx_matrix.graph import external_data
from onnx_matrix.graph.proto import pb

_MAX_COPIED_BYTES = 1 << 30


def checked_names(proto: "pb.ModelProto", model_path: Path) -> tuple[str, ...]:
    """The files that the model reads. Raises `ModelError` unless each is whole and in the model's folder."""
    ends: dict[str, int] = {}
    for tensor in external_data.external_tensors(proto):
        try:
            extent = external_data.extent_of(tensor)
        except ValueError:
            raise ModelError(
                f"{model_path} gives '{tensor.name}' an impossible offset or length.", "Export it again."
            ) from None
        ends[extent.location] = max(ends.get(extent.location, 0), extent.offset + extent.size)
    for name, end in ends.items():
        _check_file(model_path, name, end)
    return tuple(sorted(ends))


def total_size(folder: Path, names: tuple[str, ...]) -> int:
    return sum((folder / name).stat().st_size for name in names)


def _check_file(model_path: Path, name: str, end: int) -> None:
    file = model_path.parent / name
    if not _is_relative_name(name) or not _belongs_to_model(model_path, file):
        raise ModelError(
            f"{model_path} takes external data from '{name}', which is outside the model's folder.",
            "Put the data beside the model, and save the model with a relative location.",
        )
    if not os.path.isfile(file):
        raise ModelError(
            f"{model_path} needs the external data file '{name}', which is missing.", f"Put it at {file}."
        )
    try:
        with file.open("rb") as stream:
            head = stream.read(len(file_kinds.LFS_POINTER))
    except OSError as error:
        raise ModelError(f"Cannot read {file}: {error.strerror}.", "Check its owner.") from None
    file_kinds.refuse_lfs_pointer(file, head, ModelError)
    if file.stat().st_size < end:
        raise ModelError(
            f"{file} is truncated: it has {file.stat().st_size} bytes and the model reads up to {end}.",
            "Export or download it again.",
        )


def _is_relative_name(name: str) -> bool:
    """Whether the name leads down from a folder, on Windows as on other systems."""
    if not name or "\0" in name:
        return False
    on_windows = PureWindowsPath(name)
    return ".." not in on_windows.parts and not on_windows.anchor and not PurePosixPath(name).anchor


def _belongs_to_model(model_path: Path, file: Path) -> bool:
    """Whether the file lies with the model once links are followed."""
    real = Path(os.path.realpath(file))
    folder = model_path.parent.resolve()
    if real.is_relative_to(folder):
        return True
    if model_path.is_symlink() and real.parent == model_path.resolve().parent:
        return True
    # A Hugging Face cache links each file of a snapshot into the folder of blobs beside the snapshots.
    stores = [above.parent / "blobs" for above in folder.parents if above.name == "snapshots"]
    return any(real.parent == store.resolve() for store in stores)


def needs_plain_copy(model_path: Path, names: tuple[str, ...]) -> bool:
    """Whether links would make runtimes refuse the external data where it lies."""
    if not names:
        return False
    folder = model_path.parent.resolve()
    if model_path.is_symlink() or any((folder / name).resolve() != folder / name for name in names):
        return True
    has_hard_links = any((folder / name).stat().st_nlink > 1 for name in names)
    return has_hard_links and total_size(folder, names) <= _MAX_COPIED_BYTES


def copy(source: Path, names: tuple[str, ...], target: Path) -> None:
    """Put the named files of the folder `source` into `target`.

    Only huge files and our own are linked: while a file has a second hard link, `onnx.load` refuses it.
    """
    may_link = total_size(source, names) > _MAX_COPIED_BYTES or source.is_relative_to(storage.scratch())
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        real = Path(os.path.realpath(source / name))
        if may_link:
            storage.link_or_copy(real, target / name)
        else:
            shutil.copyfile(real, target / name)
