import numpy as np
import pytest

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet, Model
from onnx_matrix.judging import Evidence, Golden, Witness
from onnx_matrix.judging.judge import Judge
from onnx_matrix.tolerance import Tolerance
from support.verdicts import judge_of, normal, port, ran, stored

pytestmark = pytest.mark.usefixtures("empty_cache")
RIGHT = normal(200).astype(np.float16)
SUMMED = RIGHT + np.float16(0.03) * np.sign(normal(200, seed=1)).astype(np.float16)


def verdicts(got, *machines, terms=2304, noise=5e-3):
    judge = judge_of(RIGHT, noise=noise, ports=port("float16", longest_sum=terms))
    return [judge.verdict(ran(got, machine=machine)) for machine in machines]


def test_long_sums_excuse_arm64_alone_and_never_make_a_pass():
    on_x86, on_linux, on_windows = verdicts(SUMMED, "x86_64", "aarch64", "ARM64")
    assert (on_x86.status, on_linux.reason, on_windows.reason) == ("mismatch", "within-noise", "within-noise")
    assert "with sums in float16" in on_linux.detail


def test_they_excuse_no_short_sum_and_no_lost_bias():
    assert verdicts(SUMMED, "aarch64", terms=27)[0].status == "mismatch"
    assert verdicts(RIGHT + np.float16(0.2), "aarch64")[0].status == "mismatch"


def test_they_have_noise_where_the_draws_average_out():
    assert verdicts(RIGHT * np.float16(1.015), "aarch64", noise=0)[0].reason == "within-noise"


def test_an_exact_cell_is_not_blamed_for_a_golden_from_arm64():
    model = Model("", "", 0, (), tuple(port("float16", longest_sum=2304)))
    golden = Golden("cell", "", Witness("the cell", stored(SUMMED), ran={"machine": "aarch64"}))
    case = Case("case", model, (DataSet("set", {}),))
    judge = Judge(case, Evidence(golden, ({"y": 5e-3},)), Tolerance(), storage.cached_blobs())
    assert judge.verdict(ran(RIGHT, machine="x86_64")).reason == "within-noise"
