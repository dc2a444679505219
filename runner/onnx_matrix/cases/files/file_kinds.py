"""What a file is, going by its name and its first bytes. Nothing is parsed."""

import glob
import os
import re
from pathlib import Path

from onnx_matrix.errors import InputError, ModelError, UsageError, nearest

ORT_SUFFIX = ".ort"
ONNX_SUFFIXES = (".onnx", ".onnxtxt", ".onnxtext", ".onnxjson")
MODEL_SUFFIXES = (*ONNX_SUFFIXES, ORT_SUFFIX)
# onnx saves models under these too, and other programs save other things.
SHARED_SUFFIXES = (".pb", ".json", ".textproto", ".txtpb", ".prototxt", ".pbtxt")
ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pkl", ".pickle")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", *PARQUET_SUFFIXES)
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
FOREIGN_MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".keras", ".tflite", ".engine", ".plan", ".gguf")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
LFS_POINTER = b"version https://git-lfs"
MAX_SAMPLES = 10_000

_ARCHIVE_MARKS = {
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "7z": rb"7z\xbc\xaf",
    "rar": rb"Rar!",
    "tar": rb".{257}ustar(\0|  \0)",
}
_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "desktop.ini", "icon\r", "lost+found", "thumbs.db"}
_SYSTEM_ENDINGS = ("~", "zone.identifier")
_PROSE = re.compile(r"(readme|licen[cs]e|notice|changelog)(\.(txt|html|pdf))?|.*\.(md|rst)")
# ModelProto.ir_version, and then one of the fields up to the graph. In a tensor, dims or data_type follows.
_BINARY_START = re.compile(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]")
_TEXT_MARK = re.compile(rb'<\s*ir_version\s*:|\bop_?[tT]ype"?\s*:\s*"')
_HEAD_BYTES = 1 << 16


def is_litter(path: Path) -> bool:
    """Whether it is hidden, left by a system or an editor, or prose such as a README."""
    name = path.name.lower()
    if name.startswith((".", "~$")) or name.endswith(_SYSTEM_ENDINGS) or name in _SYSTEM_NAMES:
        return True
    if "__MACOSX" in path.parts:
        return True
    return bool(_PROSE.fullmatch(name)) and not path.is_dir()


def entries(folder: Path) -> list[Path]:
    """What a folder holds, sorted, without its litter."""
    return [path for path in sorted(folder.iterdir()) if not is_litter(path)]


def matches(pattern: str, base: Path = Path()) -> list[Path]:
    """What a glob of inputs matches, sorted, without litter. A path that exists is not a glob."""
    pattern = os.path.expanduser(pattern)
    if not glob.has_magic(pattern) or os.path.exists(base / pattern):
        return []
    found = [base / match for match in sorted(glob.glob(pattern, root_dir=base, recursive=True))]
    folders = {path.parent for path in found}  # `**` gives a folder as well as what it holds
    paths = [path for path in found if path not in folders and not is_litter(path)]
    refuse_too_many_files(pattern, paths)
    return paths


def refuse_too_many_files(origin: str | Path, files: list[Path]) -> None:
    if len(files) > MAX_SAMPLES:
        raise InputError(
            f"{origin} stands for {len(files):,} files, and the limit is {MAX_SAMPLES:,}.",
            "Give a pattern that matches fewer.",
        )


def is_model(path: Path) -> bool:
    """Whether it is a model file: by its suffix, or by its start where other files have that suffix too."""
    suffix = path.suffix.lower()
    if suffix in MODEL_SUFFIXES:
        return not path.is_dir()
    return suffix in SHARED_SUFFIXES and starts_as_model(path)


def starts_as_model(path: Path) -> bool:
    """Whether a file's first bytes are those of a model, in binary or as text."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _BINARY_START.match(head):
        return True
    if path.suffix.lower() not in (*SHARED_SUFFIXES, ".txt"):
        return False
    narrow = head.replace(b"\0", b"")  # it may be UTF-16
    return bool(_TEXT_MARK.search(narrow)) and (b"graph" in narrow or b"=>" in narrow)


def has_ort_suffix(path: Path) -> bool:
    return path.suffix.lower() == ORT_SUFFIX


def starts_as_ort_file(data: bytes) -> bool:
    """Whether the bytes are in ONNX Runtime's own format."""
    return data[2:8] == b"\0\0ORTM"  # after a small offset; a producer's name can start at byte 4 too


def archive_format(data: bytes) -> str | None:
    """The name of the archive or compression format that the bytes start with."""
    for name, mark in _ARCHIVE_MARKS.items():
        if re.match(mark, data, re.DOTALL):
            return name
    return None


def refuse_lfs_pointer(path: Path, head: bytes, error: type[InputError | ModelError]) -> None:
    """Raise `error` if a file that starts with `head` is only Git LFS's pointer to the real one."""
    if head.startswith(LFS_POINTER):
        raise error(f"{path} is a Git LFS pointer, not the file itself.", "Run `git lfs pull`.")


def remedy_for_missing(path: Path) -> str:
    """What to tell a user who named a path that does not exist."""
    if glob.has_magic(path.name):
        return "As a pattern it matches no file either."
    siblings = sorted(os.listdir(path.parent)) if os.path.isdir(path.parent) else []
    return nearest(path.name, siblings) if siblings else "Check the path."


def require_text(name: str | Path) -> None:
    """Refuse a name whose bytes are not text: results are JSON, which cannot hold it."""
    try:
        str(name).encode()
    except UnicodeEncodeError:
        raise UsageError(
            f"'{legible(name)}' is not valid text.", "Rename it, or set a UTF-8 locale."
        ) from None


def legible(name: str | Path) -> str:
    """The name with an escape in the place of each byte that is not text."""
    return str(name).encode(errors="backslashreplace").decode()
