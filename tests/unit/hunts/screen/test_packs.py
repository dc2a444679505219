import json

import numpy as np
import pytest

from onnx_matrix.hunts.screen import packs
from onnx_matrix.worker import codec
from support.screening import RIGHT, sample

Y = RIGHT.expected["y"]


def result(*runs):
    outputs = [{name: codec.write(item, codec.INLINE, set()) for name, item in run.items()} for run in runs]
    return json.dumps({"state": "ok", "outputs": outputs})


@pytest.mark.parametrize(
    "array",
    [
        np.array(1.5, np.float16),
        np.zeros((0, 3), np.int64),
        np.arange(6, dtype=np.uint8).reshape(2, 3).T,
        np.array([True, False]),
        np.array([["größe", ""]], object),
    ],
)
def test_an_array_travels_to_the_worker_and_back(array):
    echo = sample(RIGHT.model, {"x": array}, {"y": array})
    arrived = codec.read(json.loads(packs.pack([echo]))["inputs"]["x"], codec.INLINE)
    assert arrived.flags.writeable
    assert packs.compare(echo, result({"y": arrived})).state == "same"


@pytest.mark.parametrize(
    ("runs", "detail"),
    [
        ([{"y": -Y}], "y has other values."),
        ([{"y": Y}, {"y": -Y}], "y has other values in the second run."),
        ([{"y": Y[None]}], "y is float32[1, 2], not float32[2]."),
        ([{"y": Y.astype(np.float64)}], "y is float64[2], not float32[2]."),
        ([{"y": [Y]}], "y is a sequence of 1, not float32[2]."),
        ([{"y": None}], "y is an empty optional, not float32[2]."),
        ([{}], "The outputs are [], not ['y']."),
    ],
)
def test_any_other_output_is_a_suspect(runs, detail):
    screened = packs.compare(RIGHT, result(*runs))
    assert (screened.state, screened.detail, screened.is_suspect) == ("different", detail, True)
