"""A baseline's fault excuses that fault in a candidate, and no other."""

import ml_dtypes
import numpy as np
import pytest

from onnx_matrix.execution import Outcome
from onnx_matrix.tolerance import Rule
from support.qualifications import decision, qualified
from support.verdicts import Sets, f32, normal, stored

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = f32(1, 2, 3, 4)
NAN = np.nan
WORSE = {
    "a far larger miss": (f32(1.01, 2, 3, 4), f32(8.5, 2, 3, 4)),
    "a miss beside a larger old one": (f32(100, 2, 3, 4), f32(100, 2, 3, 5)),
    "a miss that moved": (f32(2, 2, 3, 4), f32(1, 2, 3, 5)),
    "a small miss that grew beside a larger one": (f32(100, 2.01, 3, 4), f32(100, 3, 3, 4)),
    "a NaN for a miss": (f32(2, 2, 3, 4), f32(NAN, 2, 3, 4)),
    "an infinity for a miss": (f32(2, 2, 3, 4), f32(np.inf, 2, 3, 4)),
    "a miss for a NaN": (f32(NAN, 2, 3, 4), f32(2, 2, 3, 4)),
    "one more NaN": (f32(NAN, 2, 3, 4), f32(NAN, NAN, 3, 4)),
    "a miss beside an old NaN": (f32(NAN, 2, 3, 4), f32(NAN, 2, 3, 5)),
    "a new shape": (Y + 1, (Y + 1).reshape(2, 2)),
    "a new type": (Y + 1, (Y + 1).astype(np.float64)),
    "a lost output": (Y + 1, {}),
    "another wrong shape": (Y[:3], Y[:1]),
    "other values in a wrong type": (Y.astype(np.float64), Y.astype(np.float64) + 1),
}
NO_WORSE = {
    "the same miss": (f32(1.01, 2, 3, 4), f32(1.01, 2, 3, 4)),
    "the same miss, rounded otherwise": (f32(1.01, 2, 3, 4), f32(1.010001, 2.000001, 3, 4)),
    "a miss of about the same size": (f32(1.5, 2, 3, 4), f32(1.51, 2, 3, 4)),
    "a smaller miss": (Y + 5, Y + 1),
    "fewer misses": (Y + 1, f32(2, 2, 3, 4)),
    "fewer NaNs": (f32(NAN, NAN, 3, 4), f32(NAN, 2, 3, 4)),
    "the same wrong shape": (Y[:3], Y[:3] + 1e-6),
}


@pytest.mark.parametrize("settings", [{}, {"origin": "checked"}, {"atol": 1e-3}], ids=str)
class TestWhereBothAreWrong:
    @pytest.mark.parametrize("name", WORSE)
    def test_a_further_fault_is_a_regression(self, name, settings):
        assert decision(Y, *WORSE[name], **settings) == "no-go"

    @pytest.mark.parametrize("name", NO_WORSE)
    def test_the_old_fault_does_not_block(self, name, settings):
        assert decision(Y, *NO_WORSE[name], **settings) == "go"


@pytest.mark.parametrize(
    "make",
    [
        lambda *values: np.array(values, np.int64) + 2**60,
        lambda *values: np.array(values, np.uint8),
        lambda *values: np.array(values, bool),
        lambda *values: np.array(values, np.complex64) * 1j,
        lambda *values: np.array(values, ml_dtypes.bfloat16),
        lambda *values: np.array(values, ml_dtypes.int4),
        lambda *values: np.array(values).astype(str),
        lambda *values: [f32(*values)],
        lambda *values: [f32(value) for value in values],
        lambda *values: [{"key": f32(*values)}],
    ],
)
def test_every_kind_of_output_is_held_value_by_value(make):
    assert decision(make(0, 0, 0), make(1, 1, 0), make(1, 0, 1)) == "no-go"
    assert decision(make(0, 0, 0), make(1, 1, 0), make(1, 0, 0)) == "go"


def test_a_task_measure_may_not_get_far_worse():
    right = normal(8, 16)
    one_row = np.concatenate([-right[:1], right[1:]])
    for rule in ({"cosine": 0.99}, {"top_k": 1}):
        assert decision(right, one_row, -right, **rule) == "no-go"
        assert decision(right, -right, one_row, **rule) == "go"


def test_a_short_step_over_the_limit_counts_beside_another_fault():
    right = {"y": Y, "z": Y}
    assert decision(right, {"y": -Y, "z": Y + 0.09}, {"y": -Y, "z": Y + 0.11}, atol=0.1) == "no-go"


def test_a_doubtful_output_is_not_hidden_by_a_wrong_one():
    right = {"y": Y, "z": Y}
    assert decision(right, {"y": -Y, "z": Y}, {"y": -Y, "z": Y * 1.002}, noise=0.002) == "incomplete"


def test_wrong_values_are_not_hidden_by_an_error_on_a_later_data_set():
    assert decision(Sets([Y, Y]), "error", Outcome("error", stored(-Y))) == "incomplete"


class TestTheUsersLimit:
    STEP = f32(1, 2, 3, 4.125)

    def test_a_baseline_within_the_noise_is_not_fixed(self):
        found, _ = qualified(Y, self.STEP, Y, origin="checked", atol=1e-3, noise=0.02)
        (change,) = found.candidates[0].changes
        assert (found.exit_code, change.change) == (3, "unsettled")
        assert change.detail.startswith("y moved beyond your limit")

    def test_a_baseline_beyond_the_noise_is_fixed(self):
        found, _ = qualified(Y, self.STEP, Y, origin="checked", atol=1e-3, noise=1e-6)
        assert (found.exit_code, found.candidates[0].counts) == (0, {"fixed": 1})

    def test_the_users_own_golden_shows_a_baseline_to_be_wrong(self):
        assert decision(Y, self.STEP, Y, atol=1e-3, noise=0.02) == "go"

    def test_a_fix_in_one_output_excuses_no_move_in_another(self):
        right = {"y": Y, "z": Y}
        settings = {"origin": "checked", "noise": 0.02, "outputs": {"z": Rule(atol=1e-3)}}
        assert decision(right, {"y": -Y, "z": self.STEP}, right, **settings) == "incomplete"
        assert decision(right, {"y": -Y, "z": Y}, right, **settings) == "go"

    @pytest.mark.parametrize("origin", ["expected", "checked", "single"])
    def test_it_also_holds_between_two_that_pass(self, origin):
        assert decision(Y, Y - 0.09, Y + 0.09, origin=origin, atol=0.1) == "incomplete"
        assert decision(Y, Y - 0.04, Y + 0.04, origin=origin, atol=0.1) == "go"


@pytest.mark.parametrize(
    ("golden", "before", "after"),
    [
        (Y - 100, Y, f32(1, 2, 3, 9)),
        (f32(NAN, 2, 3, 4), Y, f32(7, 2, 3, 4)),
        (np.int64([1, 2]), np.int64([9, 2]), np.int64([8, 2])),
    ],
    ids=["stale expected outputs", "a NaN in the golden", "another wrong label"],
)
def test_a_wrong_value_that_moves_no_nearer_to_the_golden_is_no_go_ahead(golden, before, after):
    assert decision(golden, before, after) == "incomplete"
