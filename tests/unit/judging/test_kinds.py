"""Each kind of value in a tensor is held to its own size, and rounding still passes."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from onnx_matrix import arrays, storage
from onnx_matrix.graph.ports import Floor
from onnx_matrix.judging.kinds import scales_of
from onnx_matrix.judging.scale import scale_of
from support.verdicts import normal, port, status, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")
seeded = settings(
    max_examples=60, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
seeds = st.integers(0, 1 << 32)
# An error in a score that the type shows when the scores are a tensor of their own.
ERRORS = {"float64": 1e-5, "float32": 2e-3, "float16": 0.02, "bfloat16": 0.15}
LAYOUTS = {
    "rows": lambda table: table,
    "a batch": lambda table: table[None],
    "transposed": lambda table: table.T[None],
    "channels": lambda table: table.T[None, :, :, None],
    "flat": lambda table: table.reshape(-1),
    "flat, one column after another": lambda table: table.T.reshape(1, -1),
}


def judged(got, want, dtype="float32", **settings):
    sides = [side.astype(arrays.numpy_dtype(dtype)) for side in (got, want)]
    return verdict(*sides, ports=port(dtype), **settings)


def one_step_up(values, dtype):
    narrow = values.astype(arrays.numpy_dtype(dtype))
    return (narrow.view(f"u{narrow.itemsize}") + 1).view(narrow.dtype)


def detections(rows, width, score_columns, seed=0):
    random = np.random.default_rng(seed)
    table = random.uniform(40, 640, (rows, width))
    table[:, score_columns] = random.uniform(0.01, 0.9, (rows, len(score_columns)))
    return table


@settings(seeded, max_examples=150)
@given(
    st.sampled_from(list(ERRORS)),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([1, 2, 5, 30, 1000]),
    st.sampled_from([(6, 1), (6, 3), (15, 1), (57, 17), (85, 81), (137, 1)]),
    seeds,
)
def test_pixels_hide_no_wrong_score_and_rounding_passes(dtype, layout, rows, widths, seed):
    random, arrange = np.random.default_rng(seed), LAYOUTS[layout]
    columns = random.choice(*widths, replace=False)
    want = detections(rows, widths[0], columns, seed)
    assert judged(arrange(one_step_up(want, dtype)), arrange(want), dtype).status == "pass"
    got = want.copy()
    got[random.integers(rows), columns[0]] += ERRORS[dtype]
    assert [d.count for d in judged(arrange(got), arrange(want), dtype).differences] == [1]


@pytest.mark.parametrize("shape", [(1, 84, 8400), (70_000, 15, 1), (1, 30, 150, 150)])
def test_a_tensor_too_large_to_sample_whole(shape):
    random = np.random.default_rng(0)
    want = random.uniform(0, 640, shape)
    want[:, 4] = random.uniform(0, 0.9, want[:, 4].shape)
    got = want * (1 + 1e-6)
    got[-1, 4, -1] += 1e-3
    (difference,) = judged(got, want).differences
    assert (difference.count, difference.index[1]) == (got[-1, 4, -1].size, 4)


@seeded
@given(st.integers(0, 3), st.sampled_from([1e-6, 1.0, 1e3]), seeds)
def test_a_small_channel_on_any_axis(axis, size, seed):
    want = normal(12, 12, 12, 12, seed=seed) * size
    want[3] /= 1000
    got = want * (1 + 1e-6)
    got[3] *= 1.05
    (difference,) = judged(np.moveaxis(got, 0, axis), np.moveaxis(want, 0, axis)).differences
    assert difference.index[axis] == 3


def test_channels_of_every_size_between():
    want = normal(40, 100) * np.geomspace(1, 1e4, 40)[:, None]
    got = want.copy()
    got[0] *= 1.01
    assert judged(got, want, "float16").status == "pass"
    got[5] *= 1.05
    assert judged(got, want, "float16").differences[0].index[0] == 5


@pytest.mark.parametrize("dtype", ERRORS)
def test_scores_that_are_all_zero(dtype):
    want = detections(20, 15, [])
    want[:, 4] = 0
    got = want.copy()
    got[7, 4] = ERRORS[dtype]
    assert judged(got, want, dtype).differences[0].index == (7, 4)


def test_rows_that_are_masked_do_not_count():
    want = detections(50, 15, [4]) * 10
    want[10:] = 3000 + normal(40, 15)
    got = want.copy()
    got[2, 4] += 0.02
    assert judged(got, want, inputs={"m": np.arange(50) < 10}, mask="m").differences[0].index == (2, 4)


@seeded
@given(
    st.sampled_from(["float32", "float64"]),
    st.sampled_from([1, 3, 200]),
    st.sampled_from([1e-3, 1.0, 200.0]),
    st.sampled_from([0, 1e-6, 1e-3]),
    seeds,
)
def test_a_column_that_is_small_through_cancellation_passes(dtype, rows, size, left, seed):
    random = np.random.default_rng(seed)
    inputs = random.standard_normal((rows, 16)).astype(dtype)
    inputs = np.hstack([inputs, inputs])
    weights = (random.standard_normal((32, 40)) * size / 4).astype(dtype)
    weights[16:, 4] = -weights[:16, 4] * (1 + left)
    forwards = (inputs[:, :, None] * weights).cumsum(axis=1)[:, -1]
    backwards = (inputs[:, :, None] * weights)[:, ::-1].cumsum(axis=1)[:, -1]
    assert judged(forwards, backwards, dtype).status == "pass"


def test_small_widths_from_the_corners_of_boxes_pass():
    want = detections(500, 15, [4])
    got = want.astype(np.float32)
    got[:, 4] = (got[:, 0] + got[:, 4]) - got[:, 0]
    assert judged(got, want).status == "pass"


def test_rare_classes_may_be_off_by_a_step_of_one():
    want = np.random.default_rng(0).uniform(0.01, 0.05, (100, 20))
    want[:, 4] /= 1e4
    assert judged(want + 1.4e-7, want).status == "pass"


@pytest.mark.parametrize("shape", [(1, 1000), (2, 5000), (4, 64, 7, 7)])
@pytest.mark.parametrize("lowest", [-np.inf, 0], ids=["signed", "after Relu"])
def test_values_near_zero_by_chance_are_no_kind(shape, lowest):
    values = normal(*shape) * 20
    moved = values + normal(*shape, seed=1) / 100
    assert judged(np.maximum(moved, lowest), np.maximum(values, lowest), "float16").status == "pass"


@seeded
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 50), seeds)
def test_scales_are_the_same_across_chunks_and_never_above_the_whole_tensors(shape, chunk, seed):
    random, blobs = np.random.default_rng(seed), storage.cached_blobs()
    want = random.standard_normal(shape) * 100
    np.moveaxis(want, random.integers(len(shape)), 0)[:1] /= 1000
    stored, flat = arrays.store(want.astype(ml_dtypes.bfloat16), blobs), want.reshape(-1)
    scales = scales_of(stored, blobs, None, 5e-2, "bfloat16")
    whole = np.broadcast_to(scales.at(0, flat), flat.shape)
    assert whole.max() <= scale_of(stored, blobs, None)
    for start in range(0, flat.size, chunk):
        assert (scales.at(start, flat[start : start + chunk]) == whole[start : start + chunk]).all()


@pytest.mark.parametrize("width", [56, 136])
@pytest.mark.parametrize(("dtype", "error"), [("float16", 0.1), ("float32", 3e-3)])
def test_a_lone_score_among_coordinates_that_come_near_zero(width, dtype, error):
    for seed in range(10):
        want = np.random.default_rng(seed).uniform(0, 640, (1, width))
        want[0, 4] = 0.9
        got = want.copy()
        got[0, 4] -= error
        assert judged(got, want, dtype).status == "mismatch"
        assert judged(one_step_up(want, dtype), want, dtype).status == "pass"


@pytest.mark.parametrize("level", [0.0, 0.01])
def test_the_rounding_of_a_flat_channel_after_a_normalisation_passes(level):
    want = np.random.default_rng(0).normal(size=(1, 3, 8, 8))
    want[0, 1] = level
    got = want.copy()
    got[0, 1] += 3e-5
    assert judged(got, want).status == "pass"
    got[0, 1] += 3e-3
    assert judged(got, want).status == "mismatch"


def test_a_floor_leaves_room_for_its_own_error_and_no_more():
    tiny = np.abs(normal(50)) * np.float32(1e-8)
    with_floor = port(floor=Floor(2.4e-7, 2.4e-7))
    assert status(tiny + np.float32(1.4e-7), tiny) == "mismatch"
    assert status(tiny + np.float32(1.4e-7), tiny, ports=with_floor) == "pass"
    assert status(tiny + np.float32(4e-7), tiny, ports=with_floor) == "mismatch"
    assert status(tiny + np.float32(1.4e-7), tiny, ports=with_floor, rtol=0.1) == "mismatch"


def test_a_floor_below_zero_holds_positive_values_to_their_own_size():
    tiny = np.abs(normal(50)) * np.float32(1e-8)
    gate = port(floor=Floor(0, 3e-6))
    assert status(0 * tiny, -tiny, ports=gate) == "pass"
    assert status(0 * tiny, tiny, ports=gate) == "mismatch"


def test_the_floor_of_float64_is_finer():
    tiny = np.abs(normal(50)).astype(np.float64) * 1e-11
    with_floor = port("float64", floor=Floor(2.4e-7, 2.4e-7))
    assert status(tiny + 1e-16, tiny, ports=with_floor) == "pass"
    assert status(tiny + 1e-14, tiny, ports=with_floor) == "mismatch"
