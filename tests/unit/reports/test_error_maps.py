import numpy as np
import pytest

from onnx_matrix import arrays
from onnx_matrix.judging.elements import CHUNK
from onnx_matrix.reports import error_maps
from onnx_matrix.reports.formats.html import data
from onnx_matrix.reports.result_view import ResultView
from onnx_matrix.tolerance import Rule, Tolerance
from support.reported import RIGHT, WRONG, run_of


def pictures_of(folder, got, want, **settings):
    run = run_of(folder, {"case": {"ort@1.19.2": got}}, golden=want, **settings)
    return data.pack(ResultView(run))["pictures"], run.results[0].verdict


def bars_of(picture):
    return {bar.label: (bar.within, bar.beyond) for bar in picture.bars if bar.within or bar.beyond}


def test_the_histogram_counts_each_value_in_its_power_of_ten(tmp_path):
    got = np.array([1, 1, 1.005, 1.05, 1.5, 1.6, np.nan, np.nan])
    want = np.array([1, 1, 1, 1, 1, 1, 1, np.nan])
    [picture], _ = pictures_of(tmp_path, got, want, tolerance=Tolerance(Rule(atol=0.01)))
    assert bars_of(picture) == {
        "0": (3, 0),
        "1e-3": (1, 0),
        "1e-2": (0, 1),
        "1e-1": (0, 2),
        "NaN, inf": (0, 1),
    }
    assert picture.maps[0].beyond == [0, 0, 0, 1, 1, 1, 1, 0]


def test_the_maps_place_errors_that_lie_in_several_chunks(tmp_path):
    want = np.ones((1, 3, 211, 307), np.float32)
    assert want.size > 2 * CHUNK
    wrong = np.random.default_rng(0).random(want.shape) < 0.01
    wrong[:, 1] = False
    [picture], _ = pictures_of(tmp_path, want + wrong, want)
    plane, channels = picture.maps
    assert (plane.axes, channels.axes) == ((2, 3), (1,))
    assert channels.beyond == wrong.sum(axis=(0, 2, 3)).tolist()
    binned = np.histogram2d(*np.nonzero(wrong)[2:], bins=plane.edges)[0]
    assert plane.beyond == binned.reshape(-1).tolist()


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float32", "float64", "complex64", "int8", "int64", "bool"]
)
@pytest.mark.parametrize("rule", [Rule(), Rule(atol=0.5, rtol=0.01), Rule(mask="keep")], ids=str)
@pytest.mark.parametrize("size", [0, 1e-6, 30])
def test_a_picture_counts_what_the_verdict_counts(tmp_path, dtype, rule, size):
    random = np.random.default_rng(1)
    want = random.normal(size=(20, 30)) * size * (random.random((20, 30)) < 0.8)
    got = want + 10.0 ** random.uniform(-12, 1, want.shape) * (random.random(want.shape) < 0.7)
    got, want = (side.astype(arrays.numpy_dtype(dtype)) for side in (got, want))
    settings = {"tolerance": Tolerance(outputs={"y": rule}), "inputs": {"keep": np.arange(20) % 3}}
    [picture], verdict = pictures_of(tmp_path, got, want, **settings)
    assert (
        sum(picture.maps[0].beyond) == sum(bar.beyond for bar in picture.bars) == verdict.differences[0].count
    )
    assert sum(bar.within + bar.beyond for bar in picture.bars) == (390 if rule.mask else 600)


@pytest.mark.parametrize(
    ("got", "want", "places"),
    [
        (np.array(["a", "b"]), np.array(["a", "c"]), [[0, 1]]),
        (np.array([2**62, 5]), np.array([2**62 + 1, 5]), [[1, 0]]),
        (np.float32(1), np.float32(2), []),
        ([RIGHT, RIGHT[0] + [0, 1, 0, 0]], [RIGHT, RIGHT[0] + [0, 0, 0, 0]], [[0, 1, 0, 0]]),
        ([{"a": RIGHT[0], "b": WRONG[0]}], [{"a": RIGHT[0], "b": RIGHT[0]}], [[0, 0, 0, 1]]),
    ],
)
def test_every_kind_of_value_is_drawn(tmp_path, got, want, places):
    [picture], _ = pictures_of(tmp_path, got, want)
    assert [drawn.beyond for drawn in picture.maps] == places


def test_a_failure_that_many_cells_share_is_drawn_once(tmp_path, monkeypatch):
    calls, draw = [], error_maps.draw
    monkeypatch.setattr(error_maps, "draw", lambda *given: calls.append(given) or draw(*given))
    packed = data.pack(ResultView(run_of(tmp_path, {"case": {f"ort@1.{n}.0": WRONG for n in range(20)}})))
    assert (len(calls), len(packed["entries"])) == (1, 1)


def test_room_for_pictures_goes_to_findings_first(tmp_path, monkeypatch):
    monkeypatch.setattr(error_maps, "MAX_PICTURES", 1)
    table = {"known": {"ort@1.19.2": RIGHT + 1}, "new": {"ort@1.19.2": WRONG}}
    packed = data.pack(ResultView(run_of(tmp_path, table, expect=[("known", "ort@1.19.2", "mismatch")])))
    assert [sum(picture.maps[0].beyond) for picture in packed["pictures"]] == [3]
    assert "too many distinct failures" in str(packed["differences"][1])


def test_a_float64_output_that_was_computed_in_float32_is_drawn_by_the_stricter_limit(tmp_path):
    want = np.arange(1, 13) / 7
    [picture], verdict = pictures_of(tmp_path, want.astype(np.float32).astype(np.float64), want)
    assert sum(bar.beyond for bar in picture.bars) == verdict.differences[0].count > 0
