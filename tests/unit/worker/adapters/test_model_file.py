import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from onnx_matrix.worker.adapter import Unsupported
from onnx_matrix.worker.adapters import model_file
from support import text_model


def test_a_value_for_a_sparse_initializer_is_refused_where_it_would_be_ignored(tmp_path):
    model = text_model("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([1]), "w")
    indices = numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2]))
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    model_file.refuse_overrides({"model": str(path), "data_sets": [{"x": None}]}, "TVM")
    with pytest.raises(Unsupported, match="value for w"):
        model_file.refuse_overrides({"model": str(path), "data_sets": [{"x": None, "w": None}]}, "TVM")


@given(st.dictionaries(st.text(min_size=1, max_size=200), st.integers(1, 24), max_size=4))
def test_output_types_are_read_as_onnx_wrote_them(tmp_path_factory, types):
    outputs = [helper.make_tensor_value_info(name, kind, [2, "N"]) for name, kind in types.items()]
    inputs = [helper.make_tensor_value_info("in", TensorProto.BOOL, [])]
    weights = [numpy_helper.from_array(np.ones(300), "w")]
    path = tmp_path_factory.getbasetemp() / "types.onnx"
    path.write_bytes(
        helper.make_model(helper.make_graph([], "g", inputs, outputs, weights)).SerializeToString()
    )
    assert model_file.output_types(str(path)) == types
