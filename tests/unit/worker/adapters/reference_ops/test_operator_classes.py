"""Whatever an operator does not implement is declined."""

import numpy as np
import pytest

from support.reference_nodes import MICROSOFT, assert_close, floats, run_node

X = floats(2, 4)


@pytest.mark.parametrize(
    ("inputs", "settings", "form"),
    [
        ([X], {"approximate": "tanh"}, "the attribute approximate"),
        ([X], {"x": 1}, "the attribute x"),
        ([X, X], {}, "2 inputs"),
        ([X], {"outputs": ["y", "more"]}, "output 1"),
        ([X], {"opset": 2}, "opset 2"),
    ],
)
def test_an_unknown_form_is_declined(inputs, settings, form):
    with pytest.raises(NotImplementedError, match=f"'Gelu' with {form}"):
        run_node("Gelu", inputs, MICROSOFT, **settings)


def test_omitted_inputs_and_outputs_are_no_unknown_form():
    got = run_node("QuickGelu", [X, None, None], MICROSOFT, outputs=["y", ""], alpha=0.0)
    assert_close(got, X / 2)


def test_float64_stays_float64():
    x = np.float64([0.1])
    assert run_node("QuickGelu", [x], MICROSOFT, alpha=1.0) == pytest.approx(
        0.1 / (1 + np.exp(-0.1)), rel=1e-14
    )
