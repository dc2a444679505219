import numpy as np
import pytest

from onnx_matrix.judging.error_patterns import ONE_STEP
from support.verdicts import changed, f32, normal, port, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(6, 40)
IMAGE = normal(2, 3, 12, 12)
GRID = np.round(X * 8) / 4


def look(got, want, **settings):
    return verdict(got, want, **settings).differences[0].look


@pytest.mark.parametrize(
    ("got", "want", "expected"),
    [
        (changed(X, 1, np.nan), X, "new NaNs"),
        (f32(np.nan, 1), f32(1, np.nan), "new NaNs"),
        (changed(X, 1, np.inf), X, "new infinities"),
        (X * 0, X, "all zeros"),
        (changed(X, 1, 0), X, "zeros in place of values"),
        (X + 0.5, X, "a constant offset of 0.5"),
        (X * 1.5, X, "a constant factor of 1.5"),
        (
            IMAGE,
            IMAGE + f32(1, 2, 3)[:, None, None],
            "a constant offset for each index of axis 1, as when a bias is lost",
        ),
        (changed(IMAGE, np.s_[..., 0, :], 7), IMAGE, "at the borders only"),
        (np.float64(np.float32(np.float64(X) / 3)), np.float64(X) / 3, "no more precise than float32"),
        (changed(IMAGE, np.s_[..., 5, :], 7), IMAGE, ""),
        (X + normal(6, 40, seed=1), X, ""),
        (np.float32(1 + (X > 0) * 2.2e-4), np.ones_like(X), ""),
        (changed(GRID, (0, 0), GRID[0, 0] + 0.25), GRID, ""),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_what_a_difference_looks_like(got, want, expected):
    assert look(got, want) == expected


def test_one_step_needs_a_quantised_model_on_either_side():
    got = changed(GRID, 0, GRID[0] + 0.25)
    assert look(got, GRID, ports=port(quantised=True)) == f"{ONE_STEP} (0.25)"
    assert look(got, GRID, golden={"quantised": ("y",)}) == f"{ONE_STEP} (0.25)"
    assert look(np.uint8([3, 9]), np.uint8([4, 9]), ports=port("uint8", quantised=True)) == f"{ONE_STEP} (1)"


@pytest.mark.parametrize(
    ("got", "want"),
    [
        (changed(GRID, 0, GRID[0] + 0.5), GRID),
        (changed(X, 0, X[0] + 0.25), X),
        (f32(5), f32(2)),
        (np.uint8([2, 9]), np.uint8([4, 9])),
        (np.int64([3, 9]), np.int64([4, 9])),
    ],
    ids=["two steps", "no grid", "one value", "two whole steps", "an index"],
)
def test_what_is_not_one_step(got, want):
    assert ONE_STEP not in look(got, want, ports=port(quantised=True))
