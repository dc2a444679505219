import numpy as np

from support.reference_nodes import assert_close, floats, run_node


def test_the_axes_from_axis_on_are_normalised_together():
    x, scale = floats(2, 3, 4), floats(3, 4)
    rms = np.sqrt((x**2).sum(axis=(1, 2), keepdims=True) / 12 + 0.5)
    y, inverse = run_node("SimplifiedLayerNormalization", [x, scale], outputs=["y", "i"], axis=1, epsilon=0.5)
    assert_close(y, x / rms * scale)
    assert_close(inverse, 1 / rms)
