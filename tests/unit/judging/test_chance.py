"""Random outputs, on the same draws and on others."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.judging import chance
from support.verdicts import Sets, changed, f32, judge_of, normal, port, ran

pytestmark = pytest.mark.usefixtures("empty_cache")
X, OTHER = normal(4, 50), normal(4, 50, seed=1)
RANDOM = port(random=True)


def verdict(got, want, generator="theirs", **settings):
    judge = judge_of(want, ports=RANDOM, generator="ours", **settings)
    return judge.verdict(replace(ran(got), generator=generator))


def test_the_same_generator_is_compared_by_value():
    passed = verdict(X, X, "ours")
    assert (passed.status, passed.seeded, passed.unchecked) == ("pass", ("y",), ())
    assert "one set of random draws" in passed.detail
    assert verdict(X * 1.01, X, "ours").reason == "values"
    assert verdict(X[:3], X, "ours").reason == "shape"


def test_two_unknown_generators_are_not_the_same():
    assert judge_of(X, ports=RANDOM).verdict(ran(OTHER)).reason == "nothing-compared"


FAULTS = {
    "one NaN": (changed(OTHER, (1, 2), np.nan), X, "non-finite"),
    "one infinity": (changed(OTHER, (1, 2), -np.inf), X, "non-finite"),
    "a NaN in another length": (changed(OTHER, (1, 2), np.nan)[:2], X, "non-finite"),
    "only NaN for one": (X * np.nan, changed(X, (0, 0), np.nan), "non-finite"),
    "a golden of NaN": (X, X * np.nan, "non-finite"),
    "a NaN in a sequence": ([X, X * np.nan], [OTHER, OTHER, OTHER], "non-finite"),
    "a NaN in a later data set": (Sets((OTHER, X * np.nan)), Sets((X, X)), "non-finite"),
    "zeros": (X * 0, X, "constant"),
    "a constant golden": (X, X * 0, "constant"),
    "a coin that never turns": (X > 9, X > 0, "constant"),
    "one word": (np.full(50, "a", object), X[0].astype(str).astype(object), "constant"),
    "bfloat16 zeros": ((X * 0).astype(ml_dtypes.bfloat16), X.astype(ml_dtypes.bfloat16), "constant"),
}
LUCK = {
    "other draws": (OTHER, X),
    "NaN in other places": (changed(OTHER, (1, 2), np.nan), changed(X, (0, 0), np.nan)),
    "a rare event that did not happen": (X > 9, X > 2),
    "two equal samples": (np.array([3, 3]), np.array([1, 4])),
    "a few samples that agree": (np.array([1, 4]), np.array([1, 4])),
    "nothing found": (f32(), X[0]),
    "agreement in one data set only": (Sets((X, OTHER)), Sets((X, X))),
}


@pytest.mark.parametrize("name", FAULTS)
def test_what_no_draw_explains_is_a_mismatch(name):
    got, want, reason = FAULTS[name]
    judged = verdict(got, want)
    assert (judged.status, judged.reason) == ("mismatch", reason)


@pytest.mark.parametrize("name", LUCK)
def test_what_other_draws_explain_is_neither_a_fault_nor_a_pass(name):
    judged = verdict(*LUCK[name])
    assert judged.reason == "nothing-compared"
    assert "checked only for its type" in judged.detail


def test_agreement_shows_that_two_sides_drew_alike():
    assert verdict(X, X).seeded == ("y",)
    assert verdict(OTHER, X, atol=100).reason == "nothing-compared"


def test_a_gate_may_switch_a_whole_tensor_off():
    blobs = storage.cached_blobs()
    shut, opened = arrays.store(X * 0, blobs), arrays.store(X, blobs)
    assert chance.beyond_chance(shut, opened, blobs, None, may_be_constant=True) is None


def test_a_cell_is_not_passed_on_its_own_draws():
    judge = judge_of(X, ports=RANDOM, generator="ours")
    assert judge.verdict(replace(ran(X), generator="ours"), own_draws=True).reason == "nothing-compared"


def test_repeats_are_held_to_the_draws_too():
    judge = judge_of(X, ports=RANDOM, generator="ours")
    right, wrong = (replace(ran(values), generator="ours") for values in (X, OTHER))
    assert judge.verdict(right, [wrong]).reason == "repeats-disagree"
    assert judge.verdict(ran(OTHER), [ran(X * np.nan)]).reason == "repeats-disagree"
