"""Each test damages a cache of its own. Its runtime is a small wheel that leads to the real one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.execution import Request
from onnx_matrix.execution.local import LocalRunner
from onnx_matrix.packages import pythons
from support import ask, command, read_case
from support.package_index import VERSION, forget_settings, real_environment, runtime_wheel, served
from support.processes import quick_case

CELL = f"ort@{VERSION}"
# Adds OFFSET to the answers for the case, and not to that of the model which proves an environment.
TUNING = """
OFFSET = 0
import onnxruntime
run = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *a, **k: [y + OFFSET * (y.size > 2) for y in run(*a, **k)]
"""


@pytest.fixture(scope="module")
def real():
    return real_environment()


@pytest.fixture
def index(tmp_path, real, empty_cache, monkeypatch):
    forget_settings(monkeypatch)
    files = {"tuning.py": TUNING, "tuning.pth": "import tuning\n", "kernels.so": "kernels"}
    runtime_wheel(tmp_path / "wheels", real, files)
    with served(tmp_path / "wheels", hashes=True) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        yield server


def statuses_of_a_new_case(folder):
    """The status of a run, then that of its stored outcome."""
    case = quick_case(folder / os.urandom(4).hex())
    return [ask("run", case, "--on", CELL, cwd=folder)[1]["results"][0]["status"] for _ in range(2)]


def alter(site):
    (site / "tuning.py").write_text(TUNING.replace("OFFSET = 0", "OFFSET = 1"))
    for bytecode in site.glob("__pycache__/*"):
        bytecode.unlink()


def alter_bytecode(site):
    [bytecode] = site.glob("__pycache__/tuning.*")
    header = bytecode.read_bytes()[:16]  # it says that the source is unchanged
    wrong = TUNING.replace("OFFSET = 0", "OFFSET = 1")
    script = f"import marshal, sys; sys.stdout.buffer.write(marshal.dumps(compile({wrong!r}, '', 'exec')))"
    python = pythons.install(f"3.{bytecode.stem.rpartition('-3')[2]}", print)
    bytecode.write_bytes(header + subprocess.check_output([python, "-c", script]))


@pytest.mark.parametrize("damage", [alter, alter_bytecode, lambda site: (site / "real.pth").unlink()])
def test_a_damaged_environment_is_mended_in_the_run_that_meets_it(tmp_path, index, empty_cache, damage):
    assert statuses_of_a_new_case(tmp_path) == ["pass", "pass"]
    [site] = empty_cache.glob("environments/*/site")
    damage(site)
    assert statuses_of_a_new_case(tmp_path) == ["pass", "pass"]


def test_one_that_cannot_be_mended_is_unavailable(tmp_path, index, empty_cache, monkeypatch):
    assert statuses_of_a_new_case(tmp_path) == ["pass", "pass"]
    alter(next(empty_cache.glob("environments/*/site")))
    index.stop()
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    assert statuses_of_a_new_case(tmp_path) == ["unavailable", "unavailable"]


def test_damage_during_a_job_costs_that_job_and_is_not_stored(tmp_path, index, real):
    harm = "[open(__file__.replace('tuning.py', 'kernels.so'), 'w'), y + 1][1]"
    harmful = TUNING.replace("y + OFFSET * (y.size > 2)", f"({harm} if y.size > 2 else y)")
    files = {"tuning.py": harmful, "tuning.pth": "import tuning\n", "kernels.so": "kernels"}
    runtime_wheel(tmp_path / "wheels", real, files)
    request = Request(Cell("ort", VERSION), read_case(quick_case(tmp_path / "case")))
    runner = LocalRunner()
    outcomes = [runner.run_many([request])[0] for _ in range(2)]
    runner.close()
    assert [(outcome.reason, outcome.cached) for outcome in outcomes] == [("environment-changed", False)] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="names the files of a Unix Python")
@pytest.mark.slow
def test_a_damaged_python_is_fetched_again(tmp_path, empty_cache, monkeypatch):
    monkeypatch.setenv("ONNX_MATRIX_PYTHONS", "conda")
    words = ("run", quick_case(tmp_path / "case"), "--on", f"{CELL}/python=3.11", "--fresh")
    assert command(*words, cwd=tmp_path).returncode == 0
    [prefix] = empty_cache.glob("tools/python-*")
    for damage, name in (
        (Path.unlink, "bin/python3.11"),
        (lambda path: path.write_text(""), "lib/python3.11/os.py"),
    ):
        damage(prefix / name)
        done = command(*words, cwd=tmp_path)
        assert done.returncode == 0 and "again" in done.stderr
        assert (prefix / name).stat().st_size
