import pytest

from onnx_matrix.execution.speed import Unmeasured
from onnx_matrix.matrix.waivers import Waiver
from support.qualifications import qualified
from support.timings import RIGHT, WRONG, comparison, timed

EMULATED = comparison([Unmeasured(measure, "It is emulated.") for measure in ("latency", "load", "memory")])
CRASHED = comparison([Unmeasured("latency", "It died.", "crash")])


def candidate(*sides, **settings):
    return timed(*sides, **settings)[0].candidates[0]


@pytest.mark.parametrize(
    ("factors", "decision"),
    [
        ({"latency": 0.5, "load": 1.4}, "go"),
        ({"latency": 0.5, "memory": 1.4}, "no-go"),
        ({"latency": (1.1, 1.3)}, "incomplete"),
        ({"latency": (1.1, 1.3), "load": 2}, "no-go"),
    ],
)
def test_the_gravest_measure_decides(factors, decision):
    assert candidate(comparison(**factors)).decision == decision


def test_a_fast_wrong_answer_is_no_gain():
    found = candidate(comparison(latency=0.1), after=WRONG)
    assert (found.decision, found.summary) == ("no-go", "1 regressed; speed: 1 no gain, 2 same")


@pytest.mark.parametrize(("measured", "before"), [(EMULATED, RIGHT), (comparison(), "error")])
def test_what_was_not_measured_has_no_row_and_blocks_only_under_strict(measured, before):
    found = candidate(measured, before)
    assert (found.decision, found.speed, [gap.reason for gap in found.not_covered]) == (
        "go",
        (),
        ["not-timed"],
    )
    assert candidate(measured, before, strict=True).decision == "incomplete"


@pytest.mark.parametrize(
    ("measured", "keys", "decision"),
    [
        (comparison(load=2), {"measure": ("load",)}, "go"),
        (comparison(load=(1, 2)), {"measure": ("load",)}, "go"),
        (comparison(load=2), {"case": ("case",)}, "no-go"),
        (comparison(load=2, latency=2), {"measure": ("load",)}, "no-go"),
        (comparison(load=2), {"measure": ("load",), "case": ("other",)}, "no-go"),
        (comparison(load=2), {"measure": ("load",), "until": "2020-01-01"}, "no-go"),
        (comparison(load=2), {"output": ("y",)}, "no-go"),
        (comparison(load=2), {"case": ("case",), "status": ("mismatch",)}, "no-go"),
        (EMULATED, {"measure": ("latency", "load", "memory")}, "go"),
        (EMULATED, {"measure": ("load",)}, "incomplete"),
        (CRASHED, {"measure": ("latency",)}, "incomplete"),
        (CRASHED, {"measure": ("latency",), "status": ("crash",)}, "go"),
    ],
)
def test_a_waiver_accepts_only_what_it_names(measured, keys, decision):
    found, _ = timed(measured, waive=[Waiver("why", **keys)], strict=True)
    assert found.candidates[0].decision == decision
    if decision == "go":
        assert found.candidates[0].waived
        assert not found.unused_waivers


def test_a_crash_while_timing_rules_out_a_go_without_strict():
    assert candidate(CRASHED).decision == "incomplete"


def test_a_waiver_for_a_measure_accepts_no_wrong_output():
    assert candidate(comparison(), after=WRONG, waive=[Waiver("why", measure=("load",))]).decision == "no-go"


def test_whoever_accepts_other_outputs_has_not_accepted_a_loss_of_speed():
    waive = [Waiver("why", case=("case",))]
    assert candidate(comparison(), after=WRONG, waive=waive).decision == "go"
    assert candidate(comparison(latency=19), after=WRONG, waive=waive).decision == "no-go"
    (unused,) = timed(comparison(latency=19), waive=waive)[0].unused_waivers
    assert "add `measure`" in unused.detail


def test_a_waiver_for_a_measure_is_unused_only_where_speed_is_measured():
    waive = [Waiver("why", measure=("load",))]
    assert timed(comparison(), waive=waive)[0].unused_waivers
    assert not qualified(RIGHT, RIGHT, RIGHT, waive=waive)[0].unused_waivers
