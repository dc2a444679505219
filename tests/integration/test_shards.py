"""A matrix run in shards, then collected."""

import json
import shutil

import pytest

from support import CASES, ask, statuses

MATRIX = """
cases: [pad-avgpool, generated.onnx]
runtimes:
  - {name: ort, versions: [1.18.1, 1.20.1, latest], opt: [all, disable]}
"""


@pytest.fixture
def project(tmp_path):
    shutil.copytree(CASES / "pad-avgpool", tmp_path / "pad-avgpool")
    shutil.copy(CASES / "pad-avgpool/model.onnx", tmp_path / "generated.onnx")
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    return tmp_path


def test_shards_give_the_verdicts_of_one_run_and_a_missing_one_is_never_a_pass(project):
    code, whole = ask("run", "--results", "whole", cwd=project)
    # The fourth has nothing to do.
    for number in (1, 2, 3, 4):
        assert ask("run", "--shard", f"{number}/4", "--results", f"parts/{number}", cwd=project)[0] in (0, 1)
    merged_code, merged = ask("collect", "parts", cwd=project)
    assert (merged_code, statuses(merged)) == (code, statuses(whole))
    assert code == 1

    shutil.rmtree(project / "parts/2")  # the one with the faulty release
    code, partial = ask("collect", "parts", cwd=project)
    assert code == 3
    assert {r["cell"] for r in partial["results"] if r["reason"] == "not-run"} == {
        "ort@1.20.1/opt=all",
        "ort@1.20.1/opt=disable",
    }


def test_a_shard_from_other_inputs_is_refused(project):
    ask("run", "--shard", "1/2", "--results", "one", cwd=project)
    ask("run", "--shard", "2/2", "--results", "two", "--seed", "7", cwd=project)
    code, answer = ask("collect", "one", "two", cwd=project)
    assert code == 2
    assert "'generated'" in answer["error"]["message"]


def test_a_plan_fixes_what_latest_means(project):
    plan = ask("plan", cwd=project)[1]
    assert plan["cells"][-1]["version"] == plan["latest"]["onnxruntime"]
    # As if it had been made before the later releases came out.
    plan["latest"]["onnxruntime"] = "1.21.0"
    (project / "plan.json").write_text(json.dumps(plan))
    _, answer = ask("run", "--plan", "plan.json", "--shard", "3/3", cwd=project)
    assert set(answer["cells"]) == {"ort@1.21.0/opt=all", "ort@1.21.0/opt=disable"}
    assert "ort@1.21.0/opt=disable" in answer["cases"][1]["golden"]["description"]
