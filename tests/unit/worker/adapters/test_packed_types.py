import ml_dtypes
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper

from onnx_matrix.worker.adapters import packed_types
from onnx_matrix.worker.codec import Raw


@given(st.lists(st.integers(0, 15), max_size=9))
def test_narrow_types_are_packed_as_onnx_packs_them(values):
    bits = np.array(values, np.uint8)
    data = packed_types.pack(Raw("uint4", bits)).tobytes()
    assert data == numpy_helper.from_array(bits.astype(ml_dtypes.uint4)).raw_data
    assert packed_types.unpack("uint4", bits.shape, data).bits.tolist() == values
