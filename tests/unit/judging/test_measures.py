import numpy as np
import pytest

from onnx_matrix.judging import measures
from onnx_matrix.tolerance import Rule
from support.verdicts import Sets, changed, f32, normal, port, status, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(6, 40)


@pytest.mark.parametrize("chunk", [1, 100, 1 << 16])
def test_measures_agree_with_plain_numpy_row_by_row(chunk, monkeypatch):
    monkeypatch.setattr(measures, "CHUNK", chunk)
    want = normal(5, 8, 16)
    got = want + normal(5, 8, 16, seed=1) / 4
    cosines = (got * want).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(want, axis=-1)
    tops = [np.sort(np.argsort(side)[..., -3:]) for side in (got, want)]
    low, other = verdict(got, want, cosine=0.97, top_k=3).differences
    assert (low.count, low.total, low.index) == ((cosines < 0.97).sum(), 40, divmod(cosines.argmin(), 8))
    assert other.count == (tops[0] != tops[1]).any(-1).sum()


def test_a_measure_takes_the_place_of_the_default_rule_and_adds_to_bounds():
    assert status(X + 0.05, X, cosine=0.99) == status(X * 3, X, top_k=5) == "pass"
    assert verdict(X + 0.05, X, cosine=0.99, atol=0.01).reason == "values"
    assert verdict(-X, X, cosine=0.99, atol=100).reason == "cosine"


@pytest.mark.parametrize("measure", [{"cosine": 0.9}, {"top_k": 1}])
@pytest.mark.parametrize("row", [0, np.nan, np.inf, -X[2]], ids=["zeros", "nan", "inf", "negated"])
def test_one_bad_row_fails_a_measure(measure, row):
    assert status(changed(X, 2, row), X, **measure) == "mismatch"


@pytest.mark.parametrize("mask", [-1e4, -3e38, 1e9, -np.inf])
def test_a_mask_value_on_both_sides_does_not_make_rows_alike(mask):
    want = changed(X, np.s_[:, :30], mask)
    assert status(changed(want, np.s_[:, 30:], -X[:, 30:]), want, cosine=0.9) == "mismatch"
    assert status(changed(want, np.s_[:, 30:], X[:, 30:] + 0.01), want, cosine=0.9) == "pass"


def test_a_measure_that_no_row_could_fail_gives_way_to_the_values():
    assert verdict(X[:, :1] * 2, X[:, :1], cosine=0.9).reason == "values"
    assert verdict(np.float32(1), np.float32(2), cosine=0.9).reason == "values"
    assert verdict(-X, X, top_k=40).reason == "values"


def test_a_tie_in_the_golden_may_fall_either_way():
    assert status(f32(2, 2.1, 0), f32(2, 2, 0), top_k=1) == "pass"
    assert status(f32(2, 2, 0), f32(2.1, 2, 0), top_k=1) == "mismatch"


def test_agreement_is_a_share_of_the_rows_of_all_data_sets():
    got, want = Sets([*X[:4], -X[4]]), Sets(X[:5])
    assert [status(got, want, top_k=1, agreement=share) for share in (0.8, 0.81)] == ["pass", "mismatch"]


def test_masked_rows_count_for_no_measure():
    settings = {"inputs": {"m": np.array([1, 0, 1, 1, 1, 1])}, "mask": "m", "cosine": 0.99, "top_k": 1}
    assert status(changed(X, 1, -X[1]), X, **settings) == "pass"
    assert verdict(changed(X, 2, -X[2]), X, **settings).differences[0].total == 5


def test_measures_for_all_outputs_reach_quantised_scores_and_not_indices():
    got, want = [[10, 200, 31]], [[10, 201, 30]]
    assert status(np.uint8(got), np.uint8(want), top_k=1, ports=port("uint8", quantised=True)) == "pass"
    assert status(np.int64(got), np.int64(want), top_k=1, ports=port("int64", quantised=True)) == "mismatch"
    assert status(np.int64(got), np.int64(want), outputs={"y": Rule(top_k=1)}) == "pass"
