import numpy as np
import pytest

from support.reference_nodes import assert_close, floats, run_node

X = np.float32([[[1, 2]]])
W = np.float32([[[1, 10, 100]]])


def test_each_group_spreads_its_own_channels():
    x, w, bias = floats(2, 4, 3), floats(4, 3, 2), floats(6)
    want = np.zeros((2, 6, 9)) + bias[:, None]
    for channel, map_in_group, place, tap in np.ndindex(4, 3, 3, 2):
        output = channel // 2 * 3 + map_in_group
        want[:, output, 2 * place + 3 * tap] += x[:, channel, place] * w[channel, map_in_group, tap]
    settings = {"group": 2, "strides": [2], "dilations": [3], "pads": [1, 0], "output_padding": [1]}
    assert_close(run_node("ConvTranspose", [x, w, bias], **settings), want[..., 1:])


@pytest.mark.parametrize(
    ("settings", "want"),
    [
        ({}, [1, 10, 102, 20, 200]),
        ({"auto_pad": "SAME_UPPER"}, [1, 10, 102, 20]),
        ({"auto_pad": "SAME_LOWER"}, [10, 102, 20, 200]),
        ({"output_shape": [4]}, [10, 102, 20, 200]),
        ({"output_shape": [3]}, [10, 102, 20]),
        ({"output_shape": [6]}, [1, 10, 102, 20, 200, 0]),
    ],
)
def test_the_padding_follows_from_the_wanted_shape(settings, want):
    assert_close(run_node("ConvTranspose", [X, W], strides=[2], **settings), [[want]])


def test_an_output_beyond_the_windows_is_declined():
    with pytest.raises(NotImplementedError, match="longer than the windows"):
        run_node("ConvTranspose", [X, W], strides=[2], output_shape=[9])
