"""Models whose weights lie in a file beside them."""

import numpy as np
from onnx import TensorProto

from support import text_model
from support.systems import symlink


def external_model(folder, location="weights.bin", **extent):
    """`y = x + [0, 1, 2, 3]`, with the weights written to weights.bin whatever `location` says."""
    model = text_model("g (float[4] x) => (float[4] y) { y = Add(x, w) }")
    weights = model.graph.initializer.add(
        name="w", data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL
    )
    for key, value in {"location": location, **extent}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    np.arange(4, dtype=np.float32).tofile(folder / "weights.bin")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def hub_snapshot(root):
    """The same model as a Hugging Face cache holds it."""
    external_model(root / "blobs")
    snapshot = root / "snapshots" / "0a1b" / "onnx"
    snapshot.mkdir(parents=True)
    for name, blob in (("model.onnx", "11aa"), ("weights.bin", "22bb")):
        (root / "blobs" / name).rename(root / "blobs" / blob)
        symlink(snapshot / name, f"../../../blobs/{blob}")
    return snapshot / "model.onnx"
