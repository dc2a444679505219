import json

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.execution import Outcome, batches

OK = '{"state": "ok"}'


def job(state, finished, reason=""):
    return Outcome(state, reason=reason, answer={"models": [OK] * finished})


@pytest.mark.parametrize(
    ("jobs", "seconds", "firsts", "state", "results"),
    [
        ([job("ok", 1), job("ok", 2)], 60, "23", "ok", "ok ok ok"),
        ([job("crash", 1), job("timeout", 0)], 60, "24", "ok", "ok crash timeout"),
        ([job("crash", 3)], 60, "2", "ok", "ok ok crash"),
        ([job("timeout", 3)], 60, "2", "ok", "ok ok ok"),
        ([job("crash", 0)], 0, "2", "ok", "crash"),
        ([job("unavailable", 0, "emulator-failed"), job("ok", 2)], 60, "23", "ok", "unavailable ok ok"),
        ([job("unavailable", 1, "disk-full")], 60, "2", "unavailable", "ok"),
        # The worker died with the job, so no model can be blamed.
        ([Outcome("crash", reason="out-of-memory")], 60, "2", "crash", ""),
    ],
)
def test_a_failure_is_pinned_on_one_model_and_the_rest_go_on(tmp_path, jobs, seconds, firsts, state, results):
    (tmp_path / "pack").touch()
    request = batches.request_for(Cell("ort", "1.32.0"), tmp_path / "pack", range(2, 5), "run", seconds, 5)
    asked = []

    def run_job(rest):
        asked.append(rest.arguments[1])
        return jobs[len(asked) - 1]

    outcome = batches.run(request, run_job)
    assert (asked, outcome.state) == (list(firsts), state)
    assert [json.loads(text)["state"] for text in batches.results_of(outcome)] == results.split()
