from dataclasses import replace

from onnx_matrix.qualification import Change
from onnx_matrix.reports.answers.failures import explain_command
from onnx_matrix.reports.result_view import ResultView
from support.reported import CLOSE, CRASH, RIGHT, run_of

OLD, NEW = "ort@1.18.1", "ort@1.19.2"


def test_a_regression_that_the_golden_does_not_show_is_explained_against_the_baseline(tmp_path):
    run = run_of(tmp_path, {"a": {OLD: RIGHT, NEW: CLOSE}})
    view = ResultView(run, [Change("a", NEW, OLD, "regressed", "pass", "pass")], {NEW: OLD})
    commands = [explain_command(result, view) for result in run.results]
    assert commands == ["", f"onnx-matrix explain cases/a --on {NEW} --golden {OLD}"]


def test_commands_keep_the_repeats_of_the_run(tmp_path):
    run = run_of(tmp_path, {"a": {NEW: CRASH}})
    view = ResultView(replace(run, plan=replace(run.plan, repeat=5)))
    assert explain_command(run.results[0], view).endswith(f"--on {NEW} --repeat 5")
    assert view.rerun_command(run.results[0]).endswith("--fresh --repeat 5")
