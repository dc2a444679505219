"""Tensors as files that are named by their content."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from onnx_matrix import scope
from onnx_matrix.errors import StoredFileError
from onnx_matrix.storage.digests import Stamp, hash_file, stamp
from onnx_matrix.storage.files import link_or_copy, move, write_atomically
from onnx_matrix.storage.folders import outcome_root

# A linked file shares any later damage with its source, so only large ones are linked.
_WORTH_LINKING = 1 << 20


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
            now = stamp(os.path.join(self.folder, name))
            if self._sound.get(name) != now and hash_file(self.path(name)) != name:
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
            self.trust(name)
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
                move(draft, self.path(name))
                self.trust(name)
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
        source.trust(name)  # a new link changes the stamp

    def trust(self, name: str) -> None:
        """Take a blob as sound without hashing it, since it was written or checked a moment ago."""
        self._sound[name] = stamp(os.path.join(self.folder, name))


def cached_blobs() -> Blobs:
    return _blobs_in(outcome_root())


@scope.cached
def _blobs_in(root: Path) -> Blobs:
    return Blobs(root / "blobs")
