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
