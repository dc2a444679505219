"""The digest that identifies a model by its content. Importing this loads no protobuf."""

import hashlib
from pathlib import Path

from onnx_matrix import storage


def model_digest(path: Path, external: tuple[str, ...], content: bytes | None = None) -> str:
    """`Model.digest` for the model file at `path` and its files of external data, as they are now.

    `content` is the model in binary form where it has been read already, and stands for the file.
    """
    model_hash = storage.file_digest(path) if content is None else hashlib.sha256(content).hexdigest()
    external_hashes = [storage.file_digest(path.parent / name) for name in external]
    return storage.digest(model_hash, external, external_hashes)
