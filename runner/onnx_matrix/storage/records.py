"""Records as JSON that carries its format's version."""

import codecs
import functools
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from onnx_matrix.errors import StoredFileError
from onnx_matrix.storage.files import write_atomically

FORMAT = 1

T = TypeVar("T")


def encode(record: object) -> bytes:
    return msgspec.json.encode({"format": FORMAT, "record": record})


def save(path: Path, record: object) -> None:
    write_atomically(path, encode(record))


class _Envelope(msgspec.Struct):
    format: int
    record: msgspec.Raw


@functools.cache
def _decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind)


def decode(data: bytes, kind: type[T], origin: object) -> T:
    """Read a record as `encode` gave it. `origin` names the file in an error."""
    try:
        envelope = _decoder(_Envelope).decode(data.removeprefix(codecs.BOM_UTF8))
        if envelope.format != FORMAT:
            raise StoredFileError(
                f"{origin} has format {envelope.format}, and this release reads format {FORMAT}.",
                "Upgrade onnx-matrix." if envelope.format > FORMAT else "Make it again.",
            )
        record: T = _decoder(kind).decode(envelope.record)  # type: ignore[arg-type]
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoredFileError(f"{origin} is damaged: {error}.", "Restore it, or make it again.") from None
    return record


def load(path: Path, kind: type[T]) -> T:
    """Read a record that the user keeps. Raises `StoredFileError` if it is missing or damaged."""
    try:
        return decode(path.read_bytes(), kind, path)
    except OSError as error:
        raise StoredFileError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def load_cached(path: Path, kind: type[T]) -> T | None:
    """Read a record from the cache. None if it is missing or damaged, so that it is made again."""
    try:
        return decode(path.read_bytes(), kind, path)
    except (OSError, StoredFileError):
        return None


def without_passwords(text: str) -> str:
    """Remove the logins from the addresses in a text, since results are uploaded and shared."""
    return re.sub(r'(?<=://)[^/\s"]+@', "", text)
