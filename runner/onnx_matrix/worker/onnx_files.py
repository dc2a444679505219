"""Loads a model for the runtimes that take it as a protobuf message."""

from __future__ import annotations

import os
from typing import Any


def load_model(path: str) -> Any:
    """Load a model with its external data.

    `onnx.load` refuses external data that has a second hard link, and the host links large files.
    The host has already checked that the data lies in the model's folder.
    """
    import onnx
    from onnx.external_data_helper import _get_all_tensors

    model = onnx.load(path, format="protobuf", load_external_data=False)
    for tensor in _get_all_tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            external = {entry.key: entry.value for entry in tensor.external_data}
            with open(os.path.join(os.path.dirname(path), external["location"]), "rb") as file:
                file.seek(int(external.get("offset") or 0))
                tensor.raw_data = file.read(int(external.get("length") or 0) or -1)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    return model
