"""Generated inputs that leave no value make no pass."""

import numpy as np
import pytest

from onnx_matrix.judging import Unchecked
from support.qualifications import qualified
from support.verdicts import Sets, f32

pytestmark = pytest.mark.usefixtures("empty_cache")

EMPTY, Y = f32(), f32(1, 2)


def verdict(got, want, **settings):
    _, run = qualified(want, want, got, origin="checked", **settings)
    return run.results[1].verdict


@pytest.mark.parametrize(
    "blank", [EMPTY, [], [EMPTY], None, f32(np.nan, np.nan), f32(np.inf, np.nan)], ids=repr
)
def test_a_blank_output_passes_only_on_the_users_own_inputs(blank):
    found = verdict(blank, blank, generated=True)
    assert (found.status, found.reason) == ("inconclusive", "nothing-compared")
    assert "--inputs" in found.detail
    assert verdict(blank, blank).status == "pass"


def test_values_where_the_golden_has_none_are_a_mismatch():
    found = verdict(Y, EMPTY, generated=True)
    assert (found.status, found.unchecked) == ("mismatch", ())


@pytest.mark.parametrize("filled", [Sets([EMPTY, Y]), np.append(np.full(10_000, np.nan), 1)])
def test_one_value_anywhere_is_enough(filled):
    found = verdict(filled, filled, generated=True)
    assert (found.status, found.unchecked) == ("pass", ())


def test_a_blank_output_beside_a_filled_one_is_named():
    both = {"boxes": EMPTY, "y": Y}
    found = verdict(both, both, generated=True)
    assert (found.status, found.unchecked) == ("pass", (Unchecked("boxes", "empty on generated inputs"),))
