"""The user's own metric, from the matrix to every report and back from a results folder."""

import json
import shutil

import pytest

from support import CASES, ask, command

GOOD, BAD = "ort@1.18.1", "ort@1.20.1"
CHECKS = """
from pathlib import Path

Path("loaded").touch()

def distance(got, golden, inputs):
    print("noise on standard output")
    return 0.125 if abs(got - golden).max() < 1e-3 else 0.875
"""
MATRIX = f"""
cases: [pad-avgpool]
runtimes: [{GOOD}, {BAD}]
tolerance: {{"*": {{metric: "checks.py:distance", max: 0.5}}}}
"""


@pytest.fixture
def project(tmp_path):
    shutil.copytree(CASES / "pad-avgpool", tmp_path / "pad-avgpool")
    (tmp_path / "checks.py").write_text(CHECKS)
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    return tmp_path


def summary(answer):
    return [(each["status"], each["reason"], each["metrics"][0]["value"]) for each in answer["results"]]


def test_collect_judges_by_the_stored_values_and_never_runs_the_code(project):
    ask("plan", cwd=project)
    assert not (project / "loaded").exists()
    _, answer = ask("run", cwd=project)
    assert summary(answer) == [("pass", "", 0.125), ("mismatch", "metric", 0.875)]
    (project / "loaded").unlink()

    done = command("collect", "--html", "a.html", "--junit", "a.xml", "--markdown", "a.md", cwd=project)
    for text in (done.stdout, *(file.read_text() for file in project.glob("a.*"))):
        assert "0.125" in text and "0.875" in text

    (file,) = project.glob("results/*/evidence.json")
    evidence = json.loads(file.read_text())
    del evidence["record"]["pad-avgpool"]["measurements"]
    file.write_text(json.dumps(evidence))
    code, answer = ask("collect", cwd=project)
    assert (code, summary(answer)) == (3, [("inconclusive", "metric-failed", None)] * 2)
    assert not (project / "loaded").exists()


def test_explain_searches_by_the_metric_and_leaves_it_out_of_the_bundle(project):
    _, answer = ask("explain", "matrix.yaml", "--on", BAD, "--steps", "optimizer,reduce", cwd=project)
    assert answer["optimizers"] == ["Pad_Fusion"] and answer["reduced"]["ops"] == ["Pad", "AveragePool"]
    assert any("Your metric fits only the whole model" in note for note in answer["notes"])
    assert "checks" not in (project / answer["bundle"] / "repro.py").read_text()
