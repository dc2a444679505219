"""Saves models and inputs that were given in memory, so that the commands in a report can name them."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from onnx_matrix import storage
from onnx_matrix.errors import ModelError

if TYPE_CHECKING:
    from onnx import ModelProto

    from onnx_matrix.cases import Case

FOLDER = "in-memory"
_MAX_NAME = 60


def is_model(item: object) -> "TypeGuard[ModelProto]":
    """Whether it is a ModelProto. This imports nothing."""
    return getattr(getattr(item, "DESCRIPTOR", None), "full_name", "") == "onnx.ModelProto"


def save_model(model: "ModelProto", results: Path) -> Path:
    """Save the model under `results`, in a file that is named after its graph. Return the path."""
    from google.protobuf.message import EncodeError

    from onnx_matrix.collector.folder import writing_to
    from onnx_matrix.graph.external_data import external_tensors

    remedy = "Save it with external data, and pass the file's path."
    if external_tensors(model):
        raise ModelError("The model in memory refers to external data, and has no folder to find it.", remedy)
    try:
        data = model.SerializeToString()
    except (EncodeError, ValueError):
        raise ModelError("The model in memory is over protobuf's limit of 2 GiB.", remedy) from None
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", model.graph.name[:_MAX_NAME]).strip("_-") or "model"
    path = results / FOLDER / hashlib.sha256(data).hexdigest()[:16] / f"{name}.onnx"
    # A second write would change the file's stamp under another call that is running it.
    with storage.locked(FOLDER), writing_to(results):
        if not path.is_file() or path.read_bytes() != data:
            storage.write_atomically(path, data)
    return path


def save_inputs(case: "Case", results: Path) -> Path:
    """Save the case's data sets under `results`, in a folder that --inputs takes. Return that folder."""
    from onnx_matrix.cases.files import layout
    from onnx_matrix.collector.folder import writing_to

    folder = results / FOLDER / storage.digest(case.data_sets)[:16]
    with writing_to(results):
        layout.write_data_sets(case, folder, storage.cached_blobs())
    return folder
