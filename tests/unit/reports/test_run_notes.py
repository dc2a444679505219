from dataclasses import replace

from onnx_matrix.reports.formats import as_json
from onnx_matrix.reports.text import Screen
from support.reported import RIGHT, run_of
from support.screens import screen_of

CELL = "ort@1.20.1/disable=GeluFusion"


def test_an_optimizer_that_stayed_on_under_its_new_name_is_named(tmp_path):
    plain = run_of(tmp_path, {"a": {CELL: RIGHT}})
    outcome = replace(plain.results[0].outcome, ran={"not_disabled": "GeluFusionL1"})
    run = run_of(tmp_path, {"a": {CELL: outcome}})
    assert as_json.of_run(plain)["notes"] == []
    assert "Add GeluFusionL1 to disable=" in as_json.of_run(run)["notes"][0]
    assert "GeluFusionL1" in screen_of(run, Screen(100))


def test_what_webgpu_left_to_the_cpu_is_named(tmp_path):
    ran = {"adapter": "any", "nodes_on_cpu": "3", "operators_on_cpu": "Clip+Mod", "runs_without_webgpu": "1"}
    plain = run_of(tmp_path, {"a": {CELL: RIGHT}})
    run = run_of(tmp_path, {"a": {CELL: replace(plain.results[0].outcome, ran=ran)}})
    assert as_json.of_run(run)["notes"] == [
        "WebGPU left nodes of Clip, Mod to the CPU in a.",
        "WebGPU computed nothing for some of the inputs of a.",
    ]
