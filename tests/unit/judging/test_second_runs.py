from dataclasses import replace

import numpy as np
import pytest

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.judging import Evidence, Golden, second_runs
from onnx_matrix.judging.judge import Judge
from onnx_matrix.tolerance import Tolerance
from support.verdicts import Sets, judge_of, normal, ran, ran_twice, verdict

pytestmark = pytest.mark.usefixtures("empty_cache")

Y = normal(40)
FIRST_DRAWS, SECOND_DRAWS = normal(40, seed=1), normal(40, seed=2)


def test_a_wrong_second_run_is_a_mismatch_that_says_so():
    judged = judge_of(Y).verdict(ran_twice(Y, Y + 1))
    assert (judged.status, judged.in_second_run) == ("mismatch", True)
    assert judged.detail.startswith("The session's first run was right, and its second run")


def test_a_right_second_run_does_not_mend_the_first():
    judged = judge_of(Y).verdict(ran_twice(Y + 1, Y))
    assert (judged.status, judged.in_second_run) == ("mismatch", False)


def test_a_pass_is_identical_only_if_both_runs_are():
    assert judge_of(Y).verdict(ran_twice(Y, Y)).identical
    judged = judge_of(Y).verdict(ran_twice(Y, Y * np.float32(1 + 1e-6)))
    assert (judged.status, judged.identical, judged.largest > 0) == ("pass", False, True)


def test_noise_in_the_first_run_hides_no_fault_in_the_second():
    judge = judge_of(Y, noise=0.01)
    assert judge.verdict(ran_twice(Y * 1.001, Y * 1.001)).status == "inconclusive"
    assert judge.verdict(ran_twice(Y, Y * 1.001)).status == "inconclusive"
    assert judge.verdict(ran_twice(Y * 1.001, Y + 1)).status == "mismatch"


@pytest.mark.parametrize("state", ["error", "crash", "timeout"])
def test_a_second_run_that_fails_keeps_its_status(state):
    judged = judge_of(Y).verdict(replace(ran(Y), state=state, detail="It broke."))
    assert judged.status == state and "second run" in judged.detail and "It broke." in judged.detail


def test_repeats_that_differ_only_in_the_second_run_disagree():
    assert judge_of(Y).verdict(ran_twice(Y, Y), [ran_twice(Y, Y + 1)]).reason == "repeats-disagree"


def test_a_wrong_later_data_set_says_that_the_first_run_was_right():
    assert "first run was right" in verdict(Sets([Y, Y + 1]), Sets([Y, Y])).detail
    assert "first run was right" not in verdict(Sets([Y + 1, Y + 1]), Sets([Y, Y])).detail


def drew(second, second_generator="twice"):
    return replace(ran_twice(FIRST_DRAWS, second), generator="once", second_generator=second_generator)


def status_of_draws(outcome, golden_outcome):
    model = Model("", "", 0, (), (Port("y", dtype="float32", random=True),))
    golden = Golden("cell", "", second_runs.as_witness(None, golden_outcome))
    case = Case("case", model, (DataSet("set", {}),))
    return Judge(case, Evidence(golden), Tolerance(), storage.cached_blobs()).verdict(outcome).status


def test_a_random_second_run_is_compared_with_the_goldens_second():
    assert status_of_draws(drew(SECOND_DRAWS), drew(SECOND_DRAWS)) == "pass"
    assert status_of_draws(drew(FIRST_DRAWS), drew(SECOND_DRAWS)) == "mismatch"
    assert status_of_draws(drew(FIRST_DRAWS, "starts again"), drew(SECOND_DRAWS)) == "pass"


def test_a_golden_with_no_second_run_leaves_the_second_draws_to_chance():
    golden = replace(ran(FIRST_DRAWS), generator="once")
    assert status_of_draws(drew(SECOND_DRAWS), golden) == "pass"
    assert status_of_draws(drew(SECOND_DRAWS * np.nan), golden) == "mismatch"
