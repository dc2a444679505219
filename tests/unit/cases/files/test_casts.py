import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files import casts

TYPES = [
    "bool",
    "int8",
    "uint8",
    "int32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
    "bfloat16",
    "int4",
]


EDGES = [
    0,
    1,
    -1,
    7,
    8,
    255,
    257,
    0.5,
    0.1,
    65504,
    2**24 + 1,
    2**31,
    2**53 + 1,
    2**63 - 1,
    2**63,
    -(2**63),
    2**64 - 1,
]


def test_a_cast_is_done_exactly_when_the_value_survives(tmp_path):
    blobs = storage.Blobs(tmp_path)

    def exact(array):
        return (array.astype(float) if array.dtype.kind == "V" else array).item()

    for source in TYPES:
        with np.errstate(all="ignore"):
            given_as = [np.array([edge]).astype(arrays.numpy_dtype(source)) for edge in [*EDGES, np.inf]]
        for array in {exact(array): array for array in given_as}.values():
            value = arrays.store(array, blobs)
            for target in TYPES:
                with np.errstate(all="ignore"):
                    naive = np.array([exact(array)]).astype(arrays.numpy_dtype(target))
                try:
                    cast = exact(arrays.load(casts.without_loss(value, target, blobs), blobs))
                except ValueError:
                    assert exact(naive) != exact(array), (array, target)
                else:
                    assert cast == exact(array), (array, target)
