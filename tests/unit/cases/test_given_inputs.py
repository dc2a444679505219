import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.cases import Model, Port, given_inputs
from onnx_matrix.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")

MODEL = Model("", "", 0, (Port("x", dtype="float32", shape=(2,)), Port("n", dtype="int64", shape=())), ())
X = np.float32([1, 2])


@pytest.mark.parametrize("given", [[{"n": 3, "x": X}], [{"x": [1, 2], "n": np.int32(3)}], [X, np.array(3)]])
def test_arrays_lists_and_scalars_take_the_ports_types_and_order(given, blobs):
    (data_set,) = given_inputs.data_sets(given, MODEL, blobs, [])
    wanted = [("x", arrays.store(X, blobs)), ("n", arrays.store(np.int64(3), blobs))]
    assert list(data_set.inputs.items()) == wanted


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"x": X, "n": 1}, {"x": X}], r"no value for 'n' in inputs\[1\]"),
        ([{"x": X, "m": 1}], "'m', which is not an input"),
        ([{"x": object(), "n": 1}], "ONNX cannot hold"),
        ([X], "no names and number 1"),
        ([{"x": X, "n": 1}, X], "is no mapping"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(given, message, blobs):
    with pytest.raises(InputError, match=message):
        given_inputs.data_sets(given, MODEL, blobs, [])
