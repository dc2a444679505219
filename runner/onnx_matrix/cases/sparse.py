"""A model with its sparse initializers written out in full, for onnx.reference, which cannot read them."""

import math
from dataclasses import replace
from pathlib import Path

from onnx_matrix.cases import models
from onnx_matrix.cases.case import Case
from onnx_matrix.graph.proto import all_graphs, pb

_MAX_ELEMENTS = 1 << 26


def densified(case: Case) -> Case:
    """The case with dense initializers only; or as it is, if its sparse ones are too large or invalid."""
    if not case.model.sparse:
        return case
    from onnx import checker

    path = Path(case.model.path)
    proto = models.parse(path)
    graphs = list(all_graphs(proto))
    elements = 0
    for graph in graphs:
        elements += sum(math.prod(sparse.dims) for sparse in graph.sparse_initializer)
    if elements > _MAX_ELEMENTS:
        return case
    try:
        for graph in graphs:
            graph.initializer.extend(_to_dense(sparse, path.parent) for sparse in graph.sparse_initializer)
            graph.ClearField("sparse_initializer")
    except (ValueError, TypeError, IndexError, KeyError, checker.ValidationError):
        return case  # the runtimes say what is wrong with it
    return replace(case, model=models.write(proto, case.model))


def _to_dense(sparse: "pb.SparseTensorProto", folder: Path) -> "pb.TensorProto":
    """Write out a sparse tensor, whose indices are flat positions or rows of coordinates."""
    import numpy as np
    from onnx import numpy_helper

    values = numpy_helper.to_array(sparse.values, str(folder))
    dense = np.full(tuple(sparse.dims), "" if values.dtype.hasobject else 0, values.dtype)
    if values.size:
        indices = numpy_helper.to_array(sparse.indices, str(folder))
        if indices.ndim == 1:
            indices = np.transpose(np.unravel_index(indices, dense.shape))
        dense[tuple(indices.T)] = values
    return numpy_helper.from_array(dense, sparse.values.name)
