"""The user's own metric, through `compare`."""

import json
import sys

import numpy as np
import pytest

from onnx_matrix import MatrixError, Options, compare, storage

GOLDEN = np.float32([1, 2, 3])


def judged(metric, got=GOLDEN * 2, golden=GOLDEN, **rule):
    return compare(got, golden, Options(tolerances={"out*": {"metric": metric, **rule}}))


@pytest.mark.parametrize(
    ("value", "rule", "status"),
    [
        (0.99, {"min": 0.99}, "pass"),
        (0.98999999, {"min": 0.99}, "mismatch"),
        (np.float32([0.5]), {"max": 0}, "mismatch"),
        (np.True_, {"min": 1, "max": 1}, "pass"),
        (np.inf, {"min": 40}, "pass"),
        (np.inf, {"min": 0, "max": 1}, "mismatch"),
        (1, {"min": 1, "atol": 0.1}, "mismatch"),
    ],
)
def test_the_value_is_held_to_its_limits_and_shown(value, rule, status):
    verdict = judged(lambda *arguments: value, **rule)
    assert verdict.status == status and "<lambda> is " in verdict.detail
    (stored,) = json.loads(storage.encode(verdict))["record"]["metrics"]
    assert float(stored["value"]) == value


@pytest.mark.parametrize(
    "body",
    [
        lambda: 1 / 0,
        sys.exit,
        lambda: np.nan,
        lambda: None,
        lambda: "0",
        lambda: [0, 0],
        lambda: np.ma.masked,
    ],
)
def test_no_number_is_no_pass_even_for_identical_outputs(body):
    verdict = judged(lambda *arguments: body(), got=GOLDEN, max=1)
    assert (verdict.status, verdict.reason, verdict.identical) == ("inconclusive", "metric-failed", False)


@pytest.mark.parametrize(
    ("got", "reason"), [(GOLDEN[:2], "shape"), (np.float32([1, np.nan, 3]), "non-finite")]
)
def test_a_metric_excuses_no_shape_and_no_nan(got, reason):
    assert judged(lambda *arguments: 1, got, min=1).reason == reason


def test_it_judges_strings_and_is_given_a_sequence_whole():
    assert (
        judged(lambda got, golden, _: len(got[0]), np.array(["ab"]), np.array(["cd"]), min=2).status == "pass"
    )
    assert judged(lambda got, golden, _: len(got), [GOLDEN] * 2, [-GOLDEN] * 2, min=2, max=2).status == "pass"


def test_two_functions_of_one_name_are_told_apart():
    tolerances = {"a": {"metric": lambda *_: 0, "min": 1}, "b": {"metric": lambda *_: 1, "min": 1}}
    outputs = {"a": GOLDEN, "b": GOLDEN}
    assert [each.value for each in compare(outputs, outputs, Options(tolerances=tolerances)).metrics] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("metric", "rule", "message"),
    [
        (len, {}, "has no limit"),
        (None, {"min": 1}, "means nothing without metric"),
        (len, {"min": 2, "max": 1}, "min is above max"),
        ("agreement", {"min": 1}, "names no metric"),
        ("gone.py:f", {"min": 1}, "does not exist"),
        ("checks.py:agrement", {"min": 1}, "Did you mean 'agreement'"),
        ("broken.py:f", {"min": 1}, r"ModuleNotFoundError.*line 1 of broken.py"),
    ],
)
def test_a_mistake_is_refused(metric, rule, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checks.py").write_text("def agreement(got, golden, inputs): return 1")
    (tmp_path / "broken.py").write_text("import no_such_module")
    with pytest.raises(MatrixError, match=message):
        judged(metric, **rule)
