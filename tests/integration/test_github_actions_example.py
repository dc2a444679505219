"""The example workflow passes actionlint, and its own scripts carry a matrix from `plan` to `collect`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from onnx_matrix import host
from onnx_matrix.host import host_arch
from onnx_matrix.packages import conda
from support import CASES, ROOT

WORKFLOW = ROOT / "examples" / "github-actions.yml"
MATRIX = """
cases: [pad-avgpool]
runtimes:
  - {name: ort, versions: [1.18.1, 1.20.1]}
  - {name: ort, versions: [1.21.0], platforms: [arm64, cuda, macos/arm64, windows/x86_64]}
"""


@pytest.fixture(scope="module")
def shell():
    tools = conda.install("actionlint", ["actionlint", "jq"], host.conda_subdir(host_arch()), print)
    path = os.pathsep.join([str(tools / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(script, cwd, **env):
        words = ["bash", "-eo", "pipefail", "-c", script]
        env = {**os.environ, "PATH": path, **env}
        return subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)

    return run


def script_of(job):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"][job]["steps"]
    (script,) = [step["run"] for step in steps if "onnx-matrix " in step.get("run", "")]
    return script


def planned(shell, project, gpu=""):
    output = project / f"output-{gpu}"
    done = shell(script_of("plan"), project, GPU_RUNNER=gpu, GITHUB_OUTPUT=str(output))
    assert done.returncode == 0, done.stderr
    return {job["cell"]: job["runner"] for job in json.loads(output.read_text().removeprefix("cells="))}


@pytest.fixture
def project(tmp_path):
    shutil.copytree(CASES / "pad-avgpool", tmp_path / "pad-avgpool")
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    return tmp_path


def test_actionlint_accepts_it_and_would_notice_a_mistake(shell, tmp_path):
    text = WORKFLOW.read_text()
    (tmp_path / "right.yml").write_text(text)
    (tmp_path / "wrong.yml").write_text(text.replace("needs.plan.outputs.cells", "needs.plan.outputs.sells"))
    done = shell("actionlint right.yml", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "sells" in shell("actionlint wrong.yml", tmp_path).stdout


def test_each_cell_gets_a_runner_of_its_kind(shell, project):
    runners = planned(shell, project, gpu="my-gpu")
    assert runners["ort@1.21.0/arm64"] == "ubuntu-24.04-arm"
    assert runners["ort@1.21.0/cuda"] == "my-gpu"
    assert runners["ort@1.21.0/macos/arm64"] == "macos-15"
    assert runners["ort@1.21.0/windows/x86_64"] == "windows-2025"
    assert planned(shell, project)["ort@1.21.0/cuda"] == runners["ort@1.18.1"]


def test_collect_fails_on_a_missing_job_and_on_a_finding(shell, project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("collect")
    summary = elsewhere / "summary.md"
    codes = []
    for number, cell in enumerate(list(planned(shell, project))[:2]):
        done = shell(script_of("cell"), project, CELL=cell)
        assert done.returncode == 0, done.stderr
        shutil.move(project / "results", elsewhere / "results" / f"results-{number}")
        codes.append(shell(script_of("collect"), elsewhere, GITHUB_STEP_SUMMARY=str(summary)).returncode)
    assert codes == [3, 1]
    for report in (summary, elsewhere / "report.html", elsewhere / "junit.xml"):
        assert "1.20.1" in report.read_text()
    assert shell(script_of("cell"), project, CELL="ort@1.19.2").returncode == 2


def test_the_gate_blocks_on_a_case_that_neither_release_runs(shell, project):
    shutil.copytree(CASES / "relu-clip-double", project / "clip")
    shutil.copytree(CASES / "lppool", project / "lppool")
    (project / "matrix.yaml").write_text("cases: [lppool, clip]")
    done = shell(script_of("qualify"), project, SHIPPED="ort@1.18.1", CANDIDATE="ort@1.20.1")
    assert done.returncode == 3, done.stdout + done.stderr
    assert "Under strict" in (project / "qualification.html").read_text()
