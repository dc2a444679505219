"""The chunked comparison against plain statements of what it means."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from onnx_matrix.judging import elements
from onnx_matrix.tolerance import Rule
from support.verdicts import Sets, normal, verdict

pytestmark = pytest.mark.usefixtures("empty_cache", "small_chunks")
examples = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
LIMITS = {"float16": 6e-3, "float32": 1e-4}
bounds = st.sampled_from([0.0, 1e-7, 1e-4, 0.03, 2.0])


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(elements, "CHUNK", 7)


@st.composite
def pairs(draw, dtypes, specials=(0, -0.0, np.nan, np.inf, -np.inf, -1e4, 255)):
    """A golden, and a copy whose errors lie on both sides of every limit."""
    random = np.random.default_rng(draw(st.integers(0, 1 << 32)))
    dtype, size = draw(st.sampled_from(dtypes)), int(random.integers(1, 40))
    want = random.standard_normal(size) * 10.0 ** random.integers(-3, 3)
    if "complex" in dtype:
        want = want + 1j * random.standard_normal(size) * 10.0 ** random.integers(-3, 3)
    errors = 10 ** random.uniform(-7, random.uniform(-6, 0), size) * random.choice([-1, 0, 1], size)
    got = want + errors * np.abs(want).max()
    for _ in range(random.integers(3)):
        place, special = random.integers(size), random.choice(specials)
        for side in ([got], [want], [got, want], [got, want])[random.integers(4)]:
            side[place] = special
    return got.astype(dtype), want.astype(dtype)


def failing(result):
    """How many elements a verdict objects to."""
    return sum(d.count + int((re.findall(r"\((\d+) finite", d.detail) or [0])[0]) for d in result.differences)


@examples
@given(pairs(["float16", "float32", "float64", "complex64"]), bounds, bounds)
def test_stated_bounds_mean_what_they_mean_in_numpy(pair, atol, rtol):
    wide = (side.astype(np.promote_types(side.dtype, np.float64)) for side in pair)
    close = np.isclose(*wide, rtol=rtol, atol=atol, equal_nan=True)
    result = verdict(*pair, atol=atol, rtol=rtol)
    assert (result.status, failing(result)) == ("pass" if close.all() else "mismatch", (~close).sum())


def plain_scale(want):
    values = want[np.isfinite(want)]
    sizes = np.sort(np.abs(values[(values != 0) & (values > -1e3)]))
    assume(sizes.size and np.unique(sizes[sizes >= 99]).size == (sizes >= 99).sum())
    return min(sizes[(sizes.size - 1) // 2], max(1, 10 * sizes[(sizes.size - 1) // 10]))


@settings(examples, max_examples=80)
@given(pairs(list(LIMITS)))
def test_the_default_rule_is_the_same_across_chunks(pair):
    got, want = (side.astype(np.float64) for side in pair)
    scale = max(plain_scale(want), float(np.finfo(pair[0].dtype).smallest_normal))
    finite = np.isfinite(got) & np.isfinite(want)
    with np.errstate(invalid="ignore"):
        errors = np.where(finite, np.abs(got - want) / (np.abs(want) + scale), 0)
    misplaced = ~finite & ~np.isclose(got, want, equal_nan=True)
    wrong = misplaced | (errors > LIMITS[pair[0].dtype.name])
    result = verdict(*pair)
    assert (result.status, failing(result)) == ("mismatch" if wrong.any() else "pass", wrong.sum())
    if misplaced.any():
        assert result.differences[0].index == (misplaced.argmax(),)
    elif wrong.any():
        worst = result.differences[0]
        assert (worst.index, worst.error) == ((errors.argmax(),), pytest.approx(errors.max()))
        assert (worst.got, worst.want) == tuple(str(side[errors.argmax()]) for side in pair)
    else:
        assert result.largest == pytest.approx(errors.max(), rel=1e-5)


@settings(examples, max_examples=25)
@given(st.lists(pairs(["float16", "float32", "float64"], specials=(0, -1e4)), min_size=4, max_size=4))
def test_a_differences_atol_is_met_by_every_value(four):
    got, want = (Sets({"a": a[side], "b": [b[side]]} for a, b in (four[:2], four[2:])) for side in (0, 1))
    result = verdict(got, want)
    assume(result.status == "mismatch")
    for difference in result.differences:
        again = verdict(got, want, atol=difference.atol).differences
        place = (difference.data_set, difference.output)
        assert place not in [(each.data_set, each.output) for each in again]


@examples
@given(st.sampled_from(["int8", "uint8", "int32", "int64", "uint64"]), st.data())
def test_integers_are_exact_over_their_whole_range(dtype, data):
    whole = st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    want = data.draw(st.lists(whole, min_size=2, max_size=16))
    got, place = list(want), data.draw(st.integers(0, len(want) - 1))
    got[place] = data.draw(st.just(want[place] ^ 1) | whole.filter(lambda value: value != want[place]))
    pair = np.array(got, dtype), np.array(want, dtype)
    (difference,) = verdict(*pair, atol=10, rtol=1).differences
    assert (difference.count, difference.index, difference.got) == (1, (place,), str(got[place]))
    assert verdict(*pair, outputs={"y": Rule(difference.atol)}).status == "pass"


@pytest.mark.parametrize("place", [0, (1 << 16) - 1, 1 << 16, 599_999])
def test_one_wrong_value_is_found_in_a_tensor_too_large_to_sample_whole(place, monkeypatch):
    monkeypatch.setattr(elements, "CHUNK", 1 << 16)
    want = normal(600, 1000)
    got = want * np.float32(1 + 1e-6)
    got.flat[place] += 0.01
    (difference,) = verdict(got, want).differences
    assert (difference.count, difference.index) == (1, divmod(place, 1000))
