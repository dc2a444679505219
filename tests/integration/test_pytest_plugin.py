"""A matrix file under pytest."""

import os
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from support import ROOT, text_model, write_case

MATRIX = """
cases: [neg]
runtimes:
  - ort@1.18.1
  - ort@1.20.1
"""


def run_pytest(folder, *words):
    """Run pytest with only our plugin, loaded by the name that the package declares."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    (plugin,) = settings["project"]["entry-points"]["pytest11"].values()
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", plugin, "-v", *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def project(tmp_path):
    model = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    write_case(tmp_path / "neg", model, [np.float32([1, 2])], [np.float32([-1, -2])])
    write_case(tmp_path / "wrong", model, [np.float32([1, 2])], [np.float32([-1, 2])])
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_own.py").write_text("def test_own(): pass")
    return tmp_path


def test_a_project_that_does_not_use_it_imports_only_the_hooks(project):
    (project / "tests/test_own.py").write_text(
        "import sys\n"
        "def test_own():\n"
        "    ours = {name for name in sys.modules if name.startswith(('onnx', 'numpy', 'yaml'))}\n"
        "    assert ours == {'onnx_matrix', 'onnx_matrix.pytest_plugin'}\n"
    )
    code, text = run_pytest(project)
    assert code == 0 and "collected 1 item" in text, text


def test_a_listed_matrix_is_collected_outside_testpaths_and_picked_by_keyword(project):
    (project / "pytest.ini").write_text("[pytest]\ntestpaths = tests\nonnx_matrix_files = matrix.yaml")
    code, text = run_pytest(project, "-k", "1.20.1")
    assert code == 0 and "matrix.yaml::ort@1.20.1 PASSED" in text and "1 passed, 2 deselected" in text, text


def test_a_finding_fails_with_its_detail_and_a_known_one_is_no_pass_under_xdist(project):
    known = "expect: [{case: wrong, cells: ort@1.18.1, status: mismatch, why: ticket 7}]"
    (project / "matrix.yaml").write_text(MATRIX.replace("[neg]", "[neg, wrong]") + known)
    code, text = run_pytest(project, "matrix.yaml", "-p", "xdist", "-n", "2", "-rx")
    assert code == 1 and "1 failed, 1 xfailed" in text, text
    assert "wrong on ort@1.20.1: mismatch. y: 1 of 2 values differ" in text and "ticket 7" in text
    assert "Traceback" not in text and "runner/onnx_matrix" not in text


def test_a_cell_that_was_not_checked_never_passes(project):
    (project / "matrix.yaml").write_text(
        MATRIX.replace("neg", "neg/model.onnx") + "golden: ort@1.18.1\ntolerance: {ignore: true}"
    )
    code, text = run_pytest(project, "matrix.yaml")
    assert code == 1 and "1 failed, 1 skipped" in text, text


def test_a_listed_matrix_that_is_missing_is_an_error(project):
    code, text = run_pytest(project, "-o", "onnx_matrix_files=gone.yaml")
    assert code == 2 and "gone.yaml" in text and "INTERNALERROR" not in text, text
