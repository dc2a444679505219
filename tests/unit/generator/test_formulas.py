import numpy as np

from onnx_matrix.generator import formulas


def test_an_average_counts_the_padding_and_not_what_lies_beyond_it():
    x = np.arange(1.0, 7).reshape(1, 1, 6)
    got = formulas.average_pool(
        x, kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1
    )
    assert got.ravel().tolist() == [1, 3, 5, 3]


def test_gelu_has_both_forms():
    np.testing.assert_allclose(formulas.gelu(np.array(1.0)), 0.8413447, 1e-6)
    np.testing.assert_allclose(formulas.gelu(np.array(1.0), approximate="tanh"), 0.8411920, 1e-6)


def test_groups_are_standardised_together_and_scaled_by_channel():
    x = np.array([0.0, 2, 10, 30]).reshape(1, 4, 1)
    got = formulas.group_normalization(x, np.array([1.0, 2, 3, 4]), np.ones(4), num_groups=2, epsilon=0)
    assert got.ravel().tolist() == [0, 3, -2, 5]
