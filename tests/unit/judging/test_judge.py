import numpy as np
import pytest

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden
from onnx_matrix.judging.judge import Judge, needs_noise
from onnx_matrix.tolerance import Rule, Tolerance
from support.verdicts import f32, judge_of, normal, port, ran, status, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(100)
ONES = f32(1, 1)
CRASH = Outcome("crash", reason="signal", detail="It died.")


def test_a_difference_within_twice_the_noise_is_inconclusive_and_never_a_pass():
    got = f32(1, 1.5)
    assert [status(got, ONES, noise=noise) for noise in (None, 0, 0.12, 0.13, 1e9)] == [
        *["mismatch"] * 3,
        *["inconclusive"] * 2,
    ]
    assert verdict(got, ONES, noise=0.2).detail.endswith(
        "Relative error 0.25; the model's rounding noise is 0.2. A fault could hide in this noise."
    )


@pytest.mark.parametrize(
    ("got", "settings"),
    [(f32(1, np.nan), {}), (f32(1), {}), (f32(1, 2), {"atol": 0.1}), (-ONES, {"cosine": 0.9})],
)
def test_noise_excuses_no_nan_shape_or_stated_limit(got, settings):
    result = verdict(got, ONES, noise=1e9, **settings)
    assert result.status == "mismatch" and not needs_noise(result)


def test_one_outputs_noise_does_not_excuse_another():
    result = verdict({"y": X + 1, "z": X + 0.01}, {"y": X, "z": X}, noise=10)
    assert (result.status, [d.output for d in result.differences]) == ("mismatch", ["z"])


def test_a_golden_of_zeros_has_absolute_noise():
    assert status(f32(0, 1e-7), f32(0, 0), noise=1e-6) == "inconclusive"
    result = verdict(f32(0, 5), f32(0, 0), noise=1e-6)
    assert result.status == "mismatch" and "Absolute error 5;" in result.detail


def test_indices_are_excused_by_how_many_change_and_not_by_how_far():
    want = np.arange(100)
    assert status(np.where(want == 7, 10**6, want), want, noise=0.01) == "inconclusive"
    result = verdict(want + 1, want, noise=0.01)
    assert result.status == "mismatch" and "Rounding noise alone changes 1 of them." in result.detail


@pytest.mark.parametrize("lower", [{"precision": "float16"}, {"golden": {"precisions": {"y": "float16"}}}])
def test_a_lower_precision_on_either_side_has_more_noise(lower):
    settings = {"noise": 7e-5, "ports": port()}
    assert status(X * 1.02, X, **settings) == "mismatch"
    assert status(X * 1.02, X, **settings, **lower) == "inconclusive"
    assert status(X * 1.5, X, **settings, **lower) == "mismatch"
    assert status(X * 1.02, X, noise=7e-5, ports=port(quantised=True), **lower) == "mismatch"


@pytest.mark.parametrize(
    ("got", "friend", "values"), [(1, "witness", "1.0 against 2.0"), (2, "rival", "2.0 against 1.0")]
)
def test_taking_a_side_in_a_dispute_is_inconclusive_with_both_values(got, friend, values):
    result = verdict(f32(got), f32(1), rival=f32(2))
    assert (result.status, result.reason) == ("inconclusive", "golden-disputed")
    assert f"agrees with the {friend}" in result.detail and values in result.detail


def test_verdicts_that_do_not_depend_on_the_dispute_stand():
    assert status(f32(3), f32(1), rival=f32(2)) == "mismatch"
    assert status(f32(1), f32(1), rival=f32(2), atol=1) == "pass"
    result = verdict({"y": ONES, "z": -X}, {"y": ONES * 2, "z": X}, rival={"y": ONES, "z": X})
    assert (result.status, [d.output for d in result.differences]) == ("mismatch", ["z"])


def test_noise_around_either_side_of_a_dispute_is_no_mismatch():
    for near in (1, 2):
        assert verdict(f32(near + 0.01), f32(1), rival=f32(2), noise=0.01).reason == "golden-disputed"


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([0, 0, 0], ("pass", "", True)),
        ([0, 1e-6], ("pass", "varies", False)),
        ([0, 0, 1], ("inconclusive", "repeats-disagree", False)),
        ([1, 0], ("inconclusive", "repeats-disagree", False)),
        ([0, CRASH], ("inconclusive", "repeats-disagree", False)),
        ([1, 2], ("mismatch", "values", False)),
        ([CRASH, 1], ("crash", "signal", False)),
    ],
)
def test_repeats(runs, expected):
    first, *more = (run if run is CRASH else ran(X + np.float32(run)) for run in runs)
    result = judge_of(X).verdict(first, more)
    assert (result.status, result.reason, result.identical) == expected
    assert ("varies" in result.detail.lower()) == (runs != [0, 0, 0])


@pytest.mark.parametrize(
    "settings", [{"ports": [Port("y", random=True)]}, {"outputs": {"y": Rule(ignore=True)}}]
)
def test_random_and_ignored_outputs_may_vary(settings):
    first, second = (ran({"y": normal(100, seed=seed), "z": X}) for seed in (1, 2))
    result = judge_of({"y": X, "z": X}, **settings).verdict(first, [second])
    assert (result.status, result.reason) == ("pass", "")


@pytest.mark.parametrize(
    ("origin", "state", "expected"),
    [
        ("bad-inputs", "error", "inconclusive"),
        ("bad-inputs", "crash", "inconclusive"),
        ("bad-inputs", "ok", "inconclusive"),
        ("bad-inputs", "unsupported", "unsupported"),
        ("missing", "ok", "inconclusive"),
        ("missing", "crash", "crash"),
    ],
)
def test_without_a_golden(origin, state, expected):
    case = Case("case", Model("", "", 0, (), ()), (DataSet("set", {}),))
    judge = Judge(case, Evidence(Golden(origin, "Why.")), Tolerance(), storage.cached_blobs())
    assert judge.verdict(Outcome(state)).status == expected
