"""A model whose weight is a sparse initializer."""

import numpy as np
from onnx import helper, numpy_helper

from support import text_model


def sparse_model(weight, indices=(2,)):
    """y = x + w, where w is also an input, and is zero but for `weight` at `indices`."""
    model = text_model("g (float[2, 2] x, float[2, 2] w) => (float[2, 2] y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([weight]), "w")
    places = numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 2]))
    return model
