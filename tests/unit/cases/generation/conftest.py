import numpy as np
import pytest
from onnx import numpy_helper

from onnx_matrix import arrays, storage
from onnx_matrix.cases import Generation
from support import read_case, text_model


@pytest.fixture
def generate(tmp_path, empty_cache):
    def inputs_of(graph, weights=None, sample=0, **settings):
        model = text_model(graph) if isinstance(graph, str) else graph
        for name, shape in (weights or {}).items():
            model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        case = read_case(tmp_path / "m.onnx", generation=Generation(**settings))
        assert case.generated and not case.has_expected
        values = case.data_sets[sample].inputs
        return {name: arrays.load(value, storage.cached_blobs()) for name, value in values.items()}

    return inputs_of
