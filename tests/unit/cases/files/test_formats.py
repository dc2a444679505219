import json
import struct

import pytest

from onnx_matrix import storage
from onnx_matrix.cases.files import formats

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize(
    ("saved", "dtype"), [("F8_E4M3FNUZ", "float8_e4m3fnuz"), ("F8_E5M2FNUZ", "float8_e5m2fnuz")]
)
def test_float8_without_negative_zero_is_read_from_safetensors(tmp_path, saved, dtype):
    header = json.dumps({"x": {"dtype": saved, "shape": [2], "data_offsets": [0, 2]}}).encode()
    path, blobs = tmp_path / "x.safetensors", storage.cached_blobs()
    path.write_bytes(struct.pack("<Q", len(header)) + header + b"\x40\xc0")
    value = formats.read(path, blobs, allow_pickle=False)["x"]
    assert (value.dtype, value.shape, blobs.path(value.blob).read_bytes()) == (dtype, (2,), b"\x40\xc0")
