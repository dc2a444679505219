from datetime import date

import pytest

from onnx_matrix.errors import MatrixFileError, UsageError
from onnx_matrix.matrix.policy_entries import read_waivers
from onnx_matrix.matrix.waivers import Waiver
from support.releases import read_matrix

START = "cases: a.onnx\nqualify:\n  strict: true\n  waive:\n    - "


def test_a_waiver_is_read_as_typed_with_its_line(tmp_path):
    entry = "{case: [a, gone], cells: ort@1.27..9.0, status: Crash, why: 123, until: 2027-03-01}"
    matrix = read_matrix(tmp_path, START + entry)
    source = f"{matrix.path}:5"
    assert matrix.policy.strict
    assert matrix.policy.waivers == (
        Waiver("123", ("a", "gone"), ("ort@1.27..9.0",), (), ("crash",), "2027-03-01", source),
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{case: a}", "'why' is missing"),
        ("{case: a, why: ' '}", "needs a reason"),
        ("{why: x}", "names nothing"),
        ("{case: , cells: ort, why: x}", "case is empty"),
        ("{case: a, output: [], why: x}", "output is empty"),
        ("{case: a, why: x, until: 1700000000}", "is not a day"),
        ("{case: a, why: x, until: 2027-02-30}", "is not a day"),
        ("{case: a, why: x, untill: 2027-02-01}", "not a key"),
        ("{case: a, why: x, status: crashed}", "not a status"),
        ("{case: a, why: x, status: pass}", "way of failing"),
        ("{case: a, output: y, status: crash, why: x}", "only a mismatch"),
        ("{cells: nothing@1, why: x}", "nothing"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, entry, message):
    with pytest.raises(MatrixFileError, match=f":5: .*{message}"):
        read_matrix(tmp_path, START + entry)


def test_a_caller_gives_waivers_as_mappings():
    (waiver,) = read_waivers([{"case": "a", "why": "x", "until": date(2027, 3, 1)}])
    assert waiver == Waiver("x", ("a",), until="2027-03-01", source="waive[0]")
    with pytest.raises(UsageError, match=r"waive\[0\]: 'why' is missing"):
        read_waivers([{"case": "a"}])


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("{memory: 2}", {"latency": 1.2, "load": 1.5, "memory": 2}),
        ("true", {"latency": 1.2, "load": 1.5, "memory": 1.2}),
        ("", {"latency": 1.2, "load": 1.5, "memory": 1.2}),
        ("false", None),
    ],
)
def test_speed_has_the_default_limits_but_for_those_given(tmp_path, text, limits):
    assert read_matrix(tmp_path, f"qualify:\n  speed: {text}").policy.speed == limits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speed: {latency: 0.2}", "latency cannot be"),
        ("speed: {latancy: 2}", "not a key"),
        ("speed: 1.2", "speed cannot be"),
        ("waive: {measure: lode, why: x}", "not a measure"),
        ("waive: {measure: load, output: y, why: x}", "for outputs or for measures"),
    ],
)
def test_a_mistake_about_speed_is_named(tmp_path, text, message):
    with pytest.raises(MatrixFileError, match=message):
        read_matrix(tmp_path, f"qualify:\n  {text}")
