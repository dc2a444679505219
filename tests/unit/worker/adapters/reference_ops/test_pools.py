import numpy as np
import pytest

from support.reference_nodes import assert_close, floats, run_node

ROW = np.float32([[[1, 2, 3, 4]]])


def windows(length, kernel, stride, dilation, before, after):
    """Return the places of each window under ceil_mode, by the specification's formula."""
    count = -(-(length + before + after - dilation * (kernel - 1) - 1) // stride) + 1
    starts = [start for start in range(-before, count * stride - before, stride) if start < length]
    return [range(start, start + kernel * dilation, dilation) for start in starts]


@pytest.mark.parametrize("length", [5, 6])
@pytest.mark.parametrize(("kernel", "stride", "dilation"), [(2, 2, 1), (3, 2, 1), (2, 3, 2), (3, 1, 2)])
@pytest.mark.parametrize("pads", [(0, 0), (1, 0), (1, 1)])
def test_pools_follow_their_formulas_under_ceil_mode(length, kernel, stride, dilation, pads):
    x = floats(1, 1, length)
    places = windows(length, kernel, stride, dilation, *pads)
    inside = [x[0, 0, [place for place in window if 0 <= place < length]] for window in places]
    placement = {"kernel_shape": [kernel], "strides": [stride], "dilations": [dilation], "pads": pads}

    def pool(operator):
        return run_node(operator, [x], ceil_mode=1, **placement)[0, 0]

    assert_close(pool("MaxPool"), [values.max() for values in inside])
    assert_close(pool("LpPool"), [np.linalg.norm(values) for values in inside])


@pytest.mark.parametrize(("auto_pad", "want"), [("SAME_UPPER", [3, 4, 2, 3]), ("SAME_LOWER", [2, 3, 4, 2])])
def test_same_padding_counts_the_dilation_and_puts_an_odd_one_at_the_named_end(auto_pad, want):
    got = run_node("MaxPool", [ROW], kernel_shape=[2], dilations=[3], auto_pad=auto_pad)
    assert_close(got, [[want]])


@pytest.mark.parametrize(("storage_order", "want"), [(0, [1, 6]), (1, [2, 5])])
def test_indices_count_through_the_channels(storage_order, want):
    x = np.float32([[[[0, 9], [1, 2]], [[0, 1], [9, 2]]]])
    _, indices = run_node(
        "MaxPool", [x], outputs=("y", "i"), kernel_shape=[2, 2], storage_order=storage_order
    )
    assert indices.ravel().tolist() == want


def test_padding_is_never_the_maximum_of_integers():
    got = run_node("MaxPool", [np.int8([[[-128, -5]]])], kernel_shape=[2], pads=[1, 1])
    assert got.dtype == np.int8 and got.ravel().tolist() == [-128, -5, -5]


def test_a_window_of_padding_alone_is_declined():
    with pytest.raises(NotImplementedError, match="only padding"):
        run_node("MaxPool", [ROW], kernel_shape=[2], pads=[2, 0])
