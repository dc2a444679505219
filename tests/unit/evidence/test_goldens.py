import numpy as np
import pytest

from support.witnesses import golden_of, right, scripted_cells


@pytest.mark.parametrize(
    ("act", "warning"),
    [(lambda x: x * np.nan, "all NaN"), (np.ones_like, "1.0 everywhere"), (lambda x: x[:0], "empty")],
)
def test_a_golden_that_says_little(case, act, warning):
    assert warning in golden_of(case, scripted_cells(reference=act, ort=act)).warnings[0]
    assert not golden_of(case, scripted_cells(reference=right, ort=right)).warnings
