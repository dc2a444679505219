import itertools
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from onnx_matrix.worker import codec, runs

INPUTS = [np.float32([0, 1]), np.array(7), np.array([True, False]), np.array(["a", ""], object)]


def run_on(run, folder, *items, further_seconds=0.0):
    """Return the output `y` of each run of a session that is the function `run`."""
    session = SimpleNamespace(run=run, facts=dict, close=lambda: None)
    data_sets = [{"x": codec.write(item, str(folder), set())} for item in items]
    job = {"data_sets": data_sets, "blobs": str(folder), "further_seconds": further_seconds}
    outputs = []
    runs.run_model(SimpleNamespace(open_model=lambda job: session), job, outputs.append)
    return [codec.read(each["y"], str(folder)) for each in outputs]


@pytest.mark.parametrize("array", INPUTS, ids=lambda array: array.dtype.name)
def test_an_output_that_lies_in_an_input_changes_in_every_element(array, tmp_path):
    (aliased,) = run_on(lambda feeds: {"y": feeds["x"]}, tmp_path, array)
    assert (aliased != array).all()
    for copied in run_on(lambda feeds: {"y": feeds["x"].copy()}, tmp_path, array, array):
        assert (copied == array).all()


@pytest.mark.parametrize(
    ("odd_run", "further_seconds", "outputs"), [(9, 600, [0, 0, 1]), (9, 0, [0, 0]), (10**6, 600, [0, 0])]
)
def test_a_further_run_is_reported_if_it_differs(odd_run, further_seconds, outputs, tmp_path):
    count = itertools.count()

    def run(feeds):
        return {"y": np.array(int(next(count) == odd_run))}

    assert run_on(run, tmp_path, *INPUTS[:2], further_seconds=further_seconds) == outputs


def test_the_members_of_a_sequence_are_overwritten_too(tmp_path):
    ((member,),) = run_on(lambda feeds: {"y": feeds["x"]}, tmp_path, [INPUTS[0]])
    assert (member != INPUTS[0]).all()


def test_the_inputs_are_gone_when_the_outputs_are_read(tmp_path):
    class IsGone:
        def __init__(self, array):
            self.reference = weakref.ref(array)

        def __array__(self, *arguments, **keywords):
            return np.array(self.reference() is None)

    assert run_on(lambda feeds: {"y": IsGone(feeds["x"])}, tmp_path, INPUTS[0]) == [True]
