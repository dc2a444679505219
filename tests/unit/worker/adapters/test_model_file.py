import numpy as np
import pytest
from onnx import helper, numpy_helper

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
