import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.graph.regions import Cut
from onnx_matrix.judging.steps import compare_steps

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def miss(blobs):
    def compare(got, want, scale=0.3, ties_to_even=True):
        cut = Cut("q", "uint8", scale, 7, ties_to_even)
        stored = arrays.store(np.uint8(got), blobs), arrays.store(np.float32(want), blobs)
        return compare_steps(*stored, cut, 1e-4, blobs)

    return compare


def test_a_value_near_a_tie_may_fall_either_way(miss):
    assert miss([27, 28], [20.5005, 20.4995]) is None


def test_one_step_is_wrong_away_from_a_tie(miss):
    difference = miss([27, 28], [20.1, 20.45])
    assert (difference.count, difference.index, difference.got, difference.want) == (1, (1,), "28", "27.45")


def test_values_beyond_the_range_saturate(miss):
    assert miss([0, 255, 255], [-900, 900, np.inf]) is None
    assert miss([1, 254], [-900, 900]).count == 2


def test_huge_values_do_not_loosen_the_rest(miss):
    assert miss([255, 255, 11], [1e9, 2e9, 3.4]).count == 1


def test_no_integer_stands_for_a_nan(miss):
    difference = miss([7], [np.nan])
    assert difference.count == 1 and difference.error < 1e-3


def test_an_exact_tie_goes_to_even_only_where_nothing_rounds_before_it(miss):
    assert miss([9, 8], [2.5, 1.25], scale=0.25) is None
    assert "exact tie" in miss([10, 8], [2.5, 1.25], scale=0.25).detail
    assert miss([10, 8], [2.5, 1.25], scale=0.3) is None
    assert miss([10, 8], [2.5, 4 / 3], scale=0.25) is None
    assert miss([10, 8], [2.5, 1.25], scale=0.25, ties_to_even=False) is None


def test_another_shape_differs(miss):
    assert miss([[7, 7]], [0, 0]).kind == "shape"


@pytest.mark.parametrize(
    ("steps_to_one", "got", "is_right"),
    [(254.99, [229, 25], True), (254.99, [228, 25], False), (19.9, [17, 2], False)],
)
def test_a_softmax_may_count_whole_steps_where_that_costs_little(blobs, steps_to_one, got, is_right):
    want = np.float32([0.902, 0.098]) * np.float32(steps_to_one)
    stored = arrays.store(np.uint8(got), blobs), arrays.store(want, blobs)
    plain = Cut("q", "uint8", 1 / steps_to_one)
    softmax = Cut("q", "uint8", 1 / steps_to_one, follows_softmax=True)
    assert compare_steps(*stored, plain, 1e-4, blobs) is not None
    assert (compare_steps(*stored, softmax, 1e-4, blobs) is None) == is_right
