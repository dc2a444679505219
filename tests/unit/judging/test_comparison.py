"""Differences that must never pass, and likenesses that must never fail."""

import ml_dtypes
import numpy as np
import pytest

from onnx_matrix.cases import Port
from onnx_matrix.errors import InputError
from onnx_matrix.tolerance import Rule
from support.verdicts import Sets, f32, normal, port, status, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")
X = normal(4, 50)
WORDS = np.array(["a", "é", ""], object)
NAN, INF = np.nan, np.inf

WRONG = {
    "a missing output": ({"a": X}, {"a": X, "b": X}, "missing"),
    "an extra output": ({"a": X, "b": X}, {"a": X}, "extra"),
    "swapped outputs": ({"a": X, "b": -X}, {"b": X, "a": -X}, "values"),
    "a token id off by one": (np.array([128000]), np.array([128001]), "values"),
    "2^53 + 1": (np.array([2**53]), np.array([2**53 + 1]), "values"),
    "the least int64": (np.array([-(2**63)]), np.array([0]), "values"),
    "float32 turned float16": (X.astype(np.float16), X, "dtype"),
    "float32 rounded through float16": (X.astype(np.float16).astype(np.float32), X, "values"),
    "float64 rounded through float32": (np.float64(f32(1 / 3, 2 / 7)), np.array([1 / 3, 2 / 7]), "values"),
    "small values zeroed": (X * 0, X * 1e-6, "values"),
    "small float16 values zeroed": (np.zeros(2, np.float16), np.float16([1e-6, 2e-6]), "values"),
    "a dropped bias": (X, X + 0.01, "values"),
    "a shape that would broadcast": (X[None], X, "shape"),
    "rank 0 for rank 1": (np.float32(1), f32(1), "shape"),
    "rank 0": (np.float32(1), np.float32(1.01), "values"),
    "empty in another way": (np.zeros((0, 3)), np.zeros((3, 0)), "shape"),
    "a new NaN": (f32(1, NAN), f32(1, 2), "non-finite"),
    "a lost NaN": (f32(1, 2), f32(1, NAN), "non-finite"),
    "a moved NaN": (f32(NAN, 1), f32(1, NAN), "non-finite"),
    "the other infinity": (f32(INF), f32(-INF), "non-finite"),
    "the largest float for infinity": (f32(3.4e38), f32(INF), "non-finite"),
    "a distance that overflows": (np.array([1.7e308, 1e308]), np.array([-1.7e308, 1e308]), "values"),
    "a sum that overflows": (np.array([1.6e308]), np.array([1.7e308]), "values"),
    "the least float64 for zero": (np.array([5e-324]), np.array([0.0]), "values"),
    "a flag": (np.array([True, False]), np.array([True, True]), "values"),
    "a string": (WORDS, np.array(["a", "e", ""], object), "values"),
    "a conjugate": (np.complex64([1 + 1j, 2]), np.complex64([1 - 1j, 2]), "values"),
    "a shorter sequence": ([X], [X, X], "length"),
    "a sequence's last member": ([X, X], [X, X + 1], "values"),
    "a sequence for a tensor": ([X], X, "type"),
    "an empty optional for a tensor": (None, X, "type"),
    "an empty optional for an empty sequence": (None, [], "type"),
    "a map's keys": ([{1: X}], [{2: X}], "keys"),
    "a map's values": ([{"a": X, "b": X}], [{"a": X, "b": -X}], "values"),
    "a later data set": (Sets([X, X]), Sets([X, -X]), "values"),
}
RIGHT = {
    "NaN and infinities in place": (f32(NAN, -INF, INF, 1.000001), f32(NAN, -INF, INF, 1)),
    "another NaN": (np.uint32([0xFFC00000, 0x7F800001]).view(np.float32), f32(NAN, NAN)),
    "a signed zero": (f32(-0.0), f32(0.0)),
    "rounding beside a zero": (f32(1e-7, 1, 2), f32(0, 1, 2)),
    "large values": (X * 1e20 * np.float32(1 + 1e-6), X * 1e20),
    "small values": (X * 1e-20 * np.float32(1 + 1e-6), X * 1e-20),
    "rank 0": (np.float32(1.000001), np.float32(1)),
    "a step among float16's subnormals": (np.float16([6e-8, 2e-7, 0]), np.float16([1.2e-7, 2e-7, 6e-8])),
    "a float32 constant inside a float64 kernel": (np.array([0.1, 0.3]) * (1 + 2e-8), np.array([0.1, 0.3])),
    "a whole float64": (np.array([1.0, 2.0]), np.array([1 - 1e-16, 2.0])),
    "a complex number's tiny part": (np.complex64([1e3 + 1e-4j, 1e3]), np.complex64([1e3, 1e3 + 1e-9j])),
    "a sequence of maps": ([{"a": X * np.float32(1 + 1e-6), "b": X}], [{"b": X, "a": X}]),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_mismatch(name):
    got, want, reason = WRONG[name]
    result = verdict(got, want)
    assert (result.status, result.reason, result.identical) == ("mismatch", reason, False)


@pytest.mark.parametrize("name", RIGHT)
def test_a_pass_that_is_not_identical(name):
    result = verdict(*RIGHT[name])
    assert (result.status, result.identical) == ("pass", False)


@pytest.mark.parametrize("value", [f32(NAN, -INF), WORDS, [WORDS, WORDS], [], None, np.zeros((0, 3)), [{}]])
def test_identical_values_of_every_kind(value):
    result = verdict(value, value)
    assert (result.status, result.identical) == ("pass", True)


def test_a_mismatch_gives_the_count_and_the_worst_value():
    want = f32(1, 2, 3, 4).reshape(2, 2)
    got = want + f32(0, 0, 0.5, 0.1).reshape(2, 2)
    detail = verdict(Sets([[want], [got]]), Sets([[want], [want]])).detail
    assert detail.startswith("In set1: y[0]: 2 of 4 values differ; worst at [1, 0]: got 3.5, golden 3.0. ")


def test_long_strings_are_shown_where_they_part():
    (difference,) = verdict(np.array(["x" * 500 + "one"]), np.array(["x" * 500 + "two"])).differences
    assert difference.got.endswith("xone'") and difference.want.endswith("xtwo'") and len(difference.got) < 70


@pytest.mark.parametrize(
    "filler",
    [-3e38, -1e9, -1e4, -100, 255, 999, 1e9, -INF, NAN, 0, normal(900) - 100, 320 + 90 * normal(900)],
    ids=lambda filler: str(filler) if np.isscalar(filler) else f"around {filler.mean():.0f}",
)
def test_masks_and_sentinels_hide_no_error(filler):
    want = np.concatenate([normal(120) / 10, np.broadcast_to(np.float32(filler), 900)])
    got = want * np.float32(1 + 2e-6)
    assert status(got, want) == "pass"
    got[3] += 1e-3
    assert verdict(got, want).differences[0].index == (3,)


@pytest.mark.parametrize("filler", [-1e9, -100, 999, 1e9])
def test_a_sentinel_nearly_everywhere_hides_no_error(filler):
    assert status(f32(0.501, *[filler] * 99), f32(0.5, *[filler] * 99)) == "mismatch"
    assert status(f32(0.001, *[filler] * 99), f32(0, *[filler] * 99)) == "mismatch"


def test_the_scale_of_a_large_sparse_tensor_is_found():
    want = np.zeros(1 << 20, np.float32)
    want[9000:9010] = 1
    assert status(want + np.float32(1e-6), want) == "pass"


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "int4", "uint4", "int2"])
def test_narrow_types_fail_on_one_step(dtype):
    want = np.array([0, 1, 1]).astype(getattr(ml_dtypes, dtype))
    got = (want.view(np.uint8) ^ np.uint8([0, 0, 1])).view(want.dtype)
    assert status(want, want) == "pass"
    (difference,) = verdict(got, want).differences
    assert (difference.index, float(difference.want)) == ((2,), 1)


def test_bfloat16_passes_on_one_step_and_not_on_many():
    want = X.astype(ml_dtypes.bfloat16)
    moved = [(want.view(np.uint16) + np.uint16(steps)).view(want.dtype) for steps in (1, 32)]
    assert [status(got, want) for got in moved] == ["pass", "mismatch"]


@pytest.mark.parametrize(
    "settings",
    [
        {"ports": port(precision="float16")},
        {"precision": "tf32"},
        {"golden": {"precisions": {"y": "float16"}}},
    ],
    ids=["graph", "cell", "golden"],
)
def test_the_limit_follows_the_lowest_precision_on_the_way(settings):
    got = X * np.float32(1.002)
    assert [status(got, X), status(got, X, **settings), status(X * 1.1, X, **settings)] == [
        "mismatch",
        "pass",
        "mismatch",
    ]


def test_an_omitted_bound_is_zero_and_bounds_excuse_no_nan():
    assert status(f32(1e6 + 1), f32(1e6), atol=0.5) == "mismatch"
    assert status(f32(1e-9, 1), f32(0, 1), rtol=0.5) == "mismatch"
    assert status(f32(NAN), f32(1), atol=1e30) == "mismatch"


def test_ignored_outputs_are_named_and_never_make_a_pass():
    ignored = {"outputs": {"y": Rule(ignore=True)}}
    result = verdict({"y": X, "z": X}, {"y": -X, "z": X}, **ignored)
    assert (result.status, result.detail) == ("pass", "Not compared by value: y (ignored).")
    assert verdict(X, X, **ignored).reason == "nothing-compared"


def test_a_mask_leaves_out_its_zeros_and_nothing_else():
    masked = {"inputs": {"m": np.array([1, 1, 0, 1])}, "mask": "m"}
    got, want = X.copy(), X.copy()
    got[2], want[2] = NAN, 1e9
    assert status(got, want, **masked) == "pass"
    got[3, 0] += 0.01
    assert verdict(got, want, **masked).differences[0].index == (3, 0)
    assert verdict(X, X, inputs={"m": np.zeros(4)}, mask="m").reason == "nothing-compared"


def test_a_mask_that_does_not_fit():
    inputs = {"m": np.zeros(3)}
    assert status(-X, X, inputs=inputs, mask="m") == "mismatch"
    with pytest.raises(InputError, match="cannot mask 'y'"):
        verdict(X, X, inputs=inputs, outputs={"y": Rule(mask="m")})


def test_a_random_output_keeps_its_type_and_declared_shape():
    fixed, free = ([Port("y", shape=shape, random=True)] for shape in ((4, 50), ("n", 50)))
    assert verdict(-X, X, ports=fixed).reason == verdict(X[:2], X, ports=free).reason == "nothing-compared"
    assert verdict(X[:2], X, ports=fixed).reason == "shape"
    assert verdict(X.astype(np.float64), X, ports=fixed).reason == "dtype"
