"""Everything that is kept on disk goes through here."""

from onnx_matrix.storage.blobs import Blobs, cached_blobs
from onnx_matrix.storage.digests import Stamp, digest, file_digest, stamp
from onnx_matrix.storage.files import (
    CHUNK,
    UNICODE,
    is_full,
    link_or_copy,
    move,
    read_chunks,
    read_data_text,
    read_text,
    write_atomically,
    write_pieces,
)
from onnx_matrix.storage.folders import (
    cache_folder,
    cache_root,
    keep_no_outcomes,
    locked,
    mark_cache_in_use,
    outcome_root,
    scratch,
    scratch_path,
    shipped,
)
from onnx_matrix.storage.records import FORMAT, decode, encode, load, load_cached, save, without_passwords

__all__ = [
    "CHUNK",
    "FORMAT",
    "UNICODE",
    "Blobs",
    "Stamp",
    "cache_folder",
    "cache_root",
    "cached_blobs",
    "decode",
    "digest",
    "encode",
    "file_digest",
    "is_full",
    "keep_no_outcomes",
    "link_or_copy",
    "load",
    "load_cached",
    "locked",
    "mark_cache_in_use",
    "move",
    "outcome_root",
    "read_chunks",
    "read_data_text",
    "read_text",
    "save",
    "scratch",
    "scratch_path",
    "shipped",
    "stamp",
    "without_passwords",
    "write_atomically",
    "write_pieces",
]
