import pytest

from onnx_matrix.worker.gauges import own_seconds


@pytest.mark.parametrize(
    ("elapsed", "waited", "worked", "own"),
    [
        pytest.param(10, 7, 3, 3, id="another process had the core"),
        pytest.param(10, 0, 1, 10, id="it slept"),
        pytest.param(10, 9, 10, 10, id="one thread waited for another"),
        pytest.param(1, 5, 1, 1, id="the wait fell outside the call"),
        pytest.param(10, 0, 40, 10, id="four threads worked"),
    ],
)
def test_only_waiting_for_other_processes_is_left_out(elapsed, waited, worked, own):
    assert own_seconds(elapsed, waited, worked) == own
