import onnx
import pytest
from onnx import numpy_helper

from onnx_matrix.cases.sparse import densified
from support import read_case
from support.sparse_weights import sparse_model

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize("indices", [[2], [[1, 0]]])
def test_both_forms_of_indices_give_the_dense_weight(tmp_path, indices):
    onnx.save(sparse_model(5, indices), tmp_path / "net.onnx")
    graph = onnx.load(densified(read_case(tmp_path / "net.onnx")).model.path).graph
    assert numpy_helper.to_array(graph.initializer[0]).tolist() == [[0, 0], [5, 0]]
    assert not graph.sparse_initializer


@pytest.mark.parametrize("indices", [[4], [-1], [[2, 0]]])
def test_an_invalid_weight_is_left_for_the_runtimes(tmp_path, indices):
    onnx.save(sparse_model(5, indices), tmp_path / "net.onnx")
    case = read_case(tmp_path / "net.onnx")
    assert densified(case) == case
