import pytest
from onnx import TensorProto

from onnx_matrix.graph import external_data


@pytest.mark.parametrize("length", [{"length": "3"}, {}], ids=["by length", "by shape"])
def test_only_a_tensors_own_bytes_are_inlined(tmp_path, length):
    (tmp_path / "weights").write_bytes(b"..abc..")
    tensor = TensorProto(data_type=TensorProto.INT4, dims=[5], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "weights", "offset": "2", **length}.items():
        tensor.external_data.add(key=key, value=value)
    external_data.inline(tensor, tmp_path)
    assert tensor == TensorProto(data_type=TensorProto.INT4, dims=[5], raw_data=b"abc")
