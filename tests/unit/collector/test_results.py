"""The exit code of a run."""

from dataclasses import replace

from onnx_matrix.collector.results import judge_case
from support.reported import CRASH, NO_GPU, WRONG, run_of
from support.screens import screen_of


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
