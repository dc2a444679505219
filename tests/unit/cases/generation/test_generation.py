import numpy as np
import pytest

from onnx_matrix.cases import InputRule
from onnx_matrix.errors import InputError

TWO = "g (float[batch, n] x, float[batch, m, 3] y) => (float[] a, float[] b) { a = Relu(x) b = Relu(y) }"


def test_seeds_and_samples_differ_and_a_rule_touches_one_input(generate):
    first = generate(TWO)
    assert np.array_equal(first["x"], generate(TWO, samples=2)["x"])
    assert not np.array_equal(first["x"], generate(TWO, seed=1)["x"])
    assert not np.array_equal(first["x"], generate(TWO, samples=2, sample=1)["x"])
    ruled = generate(TWO, inputs={"x": InputRule(range=(5, 6))})
    assert np.array_equal(first["y"], ruled["y"]) and 5 <= ruled["x"].min() < ruled["x"].max() <= 6


def test_containers_and_defaults(generate):
    made = generate(
        """g (seq(float[2]) s, optional(seq(int32[1])) o, map(string, float[]) m, float[1] w) => (float[] y)
        { y = Identity(w) }""",
        {"w": (1,)},
    )
    assert list(made) == ["s", "o", "m"] and [len(made[name]) for name in made] == [3, 3, 3]
    assert made["m"]["a"].shape == () and made["o"][0].dtype == np.int32


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dims": {"btch": 2}}, "Did you mean 'batch'"),
        ({"inputs": {"X": InputRule()}}, "Did you mean 'x'"),
        ({"inputs": {"y": InputRule(shape=(2, 2, 4))}}, r"expects float32\[batch, m, 3\]"),
        ({"inputs": {"x": InputRule(shape=(2, 2))}, "dims": {"n": 3}}, "one size"),
        ({"inputs": {"x": InputRule(range=(2, 1))}}, "lower first"),
        ({"inputs": {"x": InputRule(range=(0, 1e60))}}, "does not fit"),
        ({"dims": {"n": 10**12}}, "at most 4 are generated; the largest is 'x'"),
        ({"samples": 10**9}, "1 to 10,000"),
    ],
)
def test_impossible_rules_are_refused(generate, settings, message):
    with pytest.raises(InputError, match=message):
        generate(TWO, **settings)
