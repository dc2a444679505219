"""The cache folder, and writes that a kill or a second run cannot leave half made."""

import codecs
import contextlib
import errno
import functools
import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from onnx_matrix import scope
from onnx_matrix.errors import InputError, StoredFileError

FORMAT = 1
CHUNK = 1 << 20
UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")
"""Encodings that need no guess: UTF-8, or a byte-order mark."""
_EDITORS_SAVE = (*UNICODE, "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp932")
# A file's hash is remembered by this process from the first size on, and in the cache from the second.
_WORTH_REMEMBERING = 1 << 20
_WORTH_STORING = 16 << 20
_SECOND_NS = 10**9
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
    """The current scope's temporary folder. It is inside the cache, so that a rename out of it is atomic."""
    return scope.resource(("scratch", cache_root(), os.getpid()), _new_scratch, _remove)


def _new_scratch() -> Path:
    folder = cache_root() / "runs" / f"{os.getpid()}-{os.urandom(4).hex()}"
    folder.mkdir(parents=True)
    return folder


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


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


class Stamp(NamedTuple):
    """What the system says of a file. No write leaves it the same: `changed_ns` cannot be set back."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def stamp(path: Path) -> Stamp:
    status = os.stat(path)
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only when the system says that it changed."""
    before = stamp(path)
    if before.size < _WORTH_REMEMBERING:
        return _hash_file(path)
    return _large_file_digest(path.resolve(), before)


@functools.lru_cache(maxsize=4096)
def _large_file_digest(path: Path, before: Stamp) -> str:
    memo = cache_root() / "digests" / digest(str(path), *before)
    if known := load_cached(memo, str):
        return known
    _wait_for_next_tick(before)
    hashed = _hash_file(path)
    if before.size >= _WORTH_STORING and stamp(path) == before:
        with contextlib.suppress(OSError):
            save(memo, hashed)
    return hashed


def _wait_for_next_tick(last: Stamp) -> None:
    """A second write within one tick of the file system's clock would get the same stamp."""
    whole_seconds = last.changed_ns % _SECOND_NS == 0
    tick = 2.0 if whole_seconds else 0.02
    age = (time.time_ns() - last.changed_ns) / _SECOND_NS
    if 0 <= age < tick:
        time.sleep(tick - age)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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


def load_cached(path: Path, kind: type[T]) -> T | None:
    """A record in the cache, where anything unreadable is simply made again."""
    try:
        return decode(path.read_bytes(), kind, path)
    except (OSError, StoredFileError):
        return None


def read_text(path: Path, encodings: Sequence[str] = _EDITORS_SAVE) -> str:
    """A text file in one of `encodings`, with Unix line ends.

    Choosing among code pages is a guess, so a file whose strings are data takes `UNICODE`.
    """
    from charset_normalizer import from_bytes

    text = from_bytes(path.read_bytes(), cp_isolation=list(encodings), preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"{path} is not text, or its encoding cannot be told.", "Save it as UTF-8.")
    return str(text).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Blobs:
    """A folder of files, each named by the SHA-256 of its bytes. One that does not match counts as absent."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Never stored: a power cut can fill a file with zeros and leave its stamp as it was.
        self._sound: dict[str, Stamp] = {}

    def path(self, name: str) -> Path:
        return self.folder / name

    def has(self, name: str) -> bool:
        """Whether the blob is there and undamaged. It is hashed again whenever its stamp changes."""
        try:
            now = stamp(self.path(name))
            if self._sound.get(name) != now and _hash_file(self.path(name)) != name:
                return False
        except OSError:
            return False
        self._sound[name] = now
        return True

    def checked_path(self, name: str) -> Path:
        """The path to read a blob from. Raises `StoredFileError` if it is missing or damaged."""
        if not self.has(name):
            problem = f"{self.path(name)} was damaged or deleted during the run."
            raise StoredFileError(problem, "Run again, which mends it.")
        return self.path(name)

    def put(self, data: bytes | memoryview) -> str:
        name = hashlib.sha256(data).hexdigest()
        if not self.has(name):
            write_atomically(self.path(name), data)
            self._trust(name)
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
            name = hasher.hexdigest()
            if not self.has(name):
                os.replace(draft, self.path(name))
                self._trust(name)
        finally:
            draft.unlink(missing_ok=True)
        return name

    def take(self, source: "Blobs", name: str) -> None:
        """Copy a blob from `source`, or link to it if it is large."""
        if self.has(name):
            return
        origin = source.checked_path(name)
        if origin.stat().st_size < _WORTH_LINKING:
            write_atomically(self.path(name), origin.read_bytes())
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        link_or_copy(origin, self.path(name))
        source._trust(name)  # a new link changes the stamp

    def _trust(self, name: str) -> None:
        self._sound[name] = stamp(self.path(name))


def cached_blobs() -> Blobs:
    return _blobs_in(cache_root())


@scope.cached
def _blobs_in(root: Path) -> Blobs:
    return Blobs(root / "blobs")
