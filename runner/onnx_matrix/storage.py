"""The cache folder, and writes that a kill or a second run cannot leave half made."""

import atexit
import codecs
import contextlib
import errno
import functools
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from onnx_matrix.errors import StoredFileError

FORMAT = 1
CHUNK = 1 << 20
_WORTH_REMEMBERING = 16 << 20
# A linked file shares any later damage with its source, so only large ones are linked.
_WORTH_LINKING = 1 << 20

T = TypeVar("T")


def cache_root() -> Path:
    chosen = os.environ.get("ONNX_MATRIX_CACHE")
    return _root(chosen or "")


@functools.cache
def _root(chosen: str) -> Path:
    if chosen:
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("onnx-matrix")


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def scratch() -> Path:
    """This process's temporary folder. It is inside the cache, so that a rename out of it is atomic."""
    return _scratch(cache_root(), os.getpid())


@functools.cache
def _scratch(root: Path, pid: int) -> Path:
    folder = root / "runs" / f"{pid}-{os.urandom(4).hex()}"
    folder.mkdir(parents=True)
    atexit.register(lambda: shutil.rmtree(folder, ignore_errors=True) if os.getpid() == pid else None)
    return folder


def scratch_path(suffix: str = "") -> Path:
    return scratch() / f"{os.urandom(8).hex()}{suffix}"


def shipped(name: str) -> Path:
    """A folder of the project (`cases`, `images`): in the checkout, or where the wheel packs it."""
    package = Path(__file__).parent
    packed = package / "shipped" / name
    return packed if packed.is_dir() else package.parents[1] / name


def is_full(error: OSError) -> bool:
    """Whether a write failed for lack of room: on the disk, in a quota, or under a limit on file size."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def without_passwords(text: str) -> str:
    """An index's address can hold a login, and results are uploaded and shared."""
    return re.sub(r'(?<=://)[^/\s"]+@', "", text)


def write_atomically(path: Path, data: bytes | memoryview) -> None:
    write_pieces(path, [data])


def write_pieces(path: Path, pieces: Iterable[bytes | memoryview]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.part")
    try:
        if not os.path.isdir(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(pieces)
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
        try:
            shutil.copyfile(source, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Exclude other threads and processes. The system drops the lock if its holder dies."""
    import filelock

    with filelock.FileLock(cache_folder("locks") / f"{name}.lock"):
        yield


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()


def read_chunks(path: Path, offset: int = 0, size: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        left = size
        while chunk := file.read(CHUNK if left is None else min(CHUNK, left)):
            if left is not None:
                left -= len(chunk)
            yield chunk


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only when the system says that it changed."""
    stat = path.stat()
    if stat.st_size < _WORTH_REMEMBERING:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    stamp = digest(str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    memo = cache_root() / "digests" / stamp
    known = recall(memo, str)
    if known is None:
        with path.open("rb") as file:
            known = hashlib.file_digest(file, "sha256").hexdigest()
        with contextlib.suppress(OSError):
            save(memo, known)
    return known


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
    """What `save` wrote; `origin` names the file in an error."""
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
    """A record that the user keeps, so that damage is an error."""
    try:
        return decode(path.read_bytes(), kind, path)
    except OSError as error:
        raise StoredFileError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def recall(path: Path, kind: type[T]) -> T | None:
    """A record in the cache, where anything unreadable is simply made again."""
    try:
        return decode(path.read_bytes(), kind, path)
    except (OSError, StoredFileError):
        return None


def read_text(path: Path) -> str:
    """A text file however it was saved: UTF-8, 16 or 32, with or without a byte-order mark."""
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Blobs:
    """A folder of files, each named by the SHA-256 of its bytes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / name

    def has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    def size(self, name: str) -> int | None:
        """None if it is absent. A power cut can leave a file that is there and cut short."""
        try:
            return os.stat(os.path.join(self.folder, name)).st_size
        except OSError:
            return None

    def put(self, data: bytes | memoryview) -> str:
        name = hashlib.sha256(data).hexdigest()
        if self.size(name) != memoryview(data).nbytes:
            write_atomically(self.path(name), data)
        return name

    def put_chunks(self, chunks: Iterable[bytes]) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f".{os.urandom(8).hex()}.part"
        hasher = hashlib.sha256()
        try:
            with draft.open("wb") as file:
                for chunk in chunks:
                    hasher.update(chunk)
                    file.write(chunk)
            if self.size(hasher.hexdigest()) != draft.stat().st_size:
                os.replace(draft, self.path(hasher.hexdigest()))
        finally:
            draft.unlink(missing_ok=True)
        return hasher.hexdigest()

    def take(self, source: "Blobs", name: str) -> None:
        if self.has(name):
            return
        if (source.size(name) or 0) < _WORTH_LINKING:
            write_atomically(self.path(name), source.path(name).read_bytes())
        else:
            self.folder.mkdir(parents=True, exist_ok=True)
            link_or_copy(source.path(name), self.path(name))


def cached_blobs() -> Blobs:
    return Blobs(cache_root() / "blobs")
