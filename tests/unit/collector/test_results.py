"""The results of a case, and the exit code of a run."""

from dataclasses import replace

import onnx
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cell import Cell
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.results import judge_case
from onnx_matrix.evidence import goldens
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Witness
from support import CASES, read_case
from support.reported import CRASH, NO_GPU, WRONG, run_of
from support.screens import screen_of
from support.verdicts import f32, ran, stored


def test_an_expected_mismatch_does_not_excuse_a_crash_in_a_repeat(tmp_path):
    run = run_of(tmp_path, {"a": {"ort@1.20.1": WRONG}}, expect=[("a", "ort@1.20.1", "mismatch")])
    (first,) = run.results
    runs = {first.cell: [first.outcome, CRASH]}
    (repeated,) = judge_case(run.subject("a"), run.evidence["a"], runs, run.blobs)
    assert run.exit_code == 0
    assert replace(run, results=(replace(repeated, expectation=first.expectation),)).exit_code == 1


def test_only_a_part_may_hold_nothing_but_optional_cells(tmp_path):
    table = {"a": {"ort@1.20.1/cuda": NO_GPU}}
    optional = run_of(tmp_path, table, optional=["ort@1.20.1/cuda"])
    assert (optional.exit_code, replace(optional, is_part=True).exit_code) == (3, 0)
    assert "Nothing was compared" in screen_of(replace(optional, is_part=True))
    assert replace(run_of(tmp_path, table), is_part=True).exit_code == 3


@pytest.mark.parametrize(
    ("file", "status"), [("reported_wrong_output.pb", "mismatch"), ("test_data_set_0/output_0.pb", "pass")]
)
def test_the_prelu_output_reported_against_tvm_is_a_mismatch(blobs, file, status):
    """No TVM on the index still has the fault, so the output that its reporter saw stands in for a run."""
    folder = CASES / "prelu-slope-last-axis"
    spec = CaseSpec(read_case(folder))
    output = arrays.store(onnx.numpy_helper.to_array(onnx.load_tensor(folder / file)), blobs)
    outcome = Outcome("ok", ({spec.case.model.outputs[0].name: output},))
    evidence = Evidence(goldens.golden_without_run(spec.case, spec.golden))
    (result,) = judge_case(spec, evidence, {Cell("tvm", "0.22.0"): [outcome]}, blobs)
    assert result.status == status


@pytest.mark.parametrize(
    ("follows_specification", "runtime", "value", "status"),
    [
        (True, "ort", 1, "pass"),
        (True, "ort", 2, "inconclusive"),
        (True, "reference", 1, "inconclusive"),
        (False, "ort", 1, "inconclusive"),
    ],
)
def test_a_cell_that_sides_with_a_specification_is_the_third_witness(
    tmp_path, follows_specification, runtime, value, status
):
    run = run_of(tmp_path, {"a": {"ort@1.20.1": WRONG}})
    sides = Witness("the reference", stored(f32(1))), Witness("the newest", stored(f32(2)))
    golden = Golden("disputed", "", *sides, follows_specification=follows_specification)
    runs = {Cell(runtime, "1.20.1"): [ran(f32(value))]}
    (result,) = judge_case(run.subject("a"), Evidence(golden), runs, storage.cached_blobs())
    assert result.status == status
