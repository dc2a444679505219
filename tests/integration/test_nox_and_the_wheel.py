import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tomllib
from operator import itemgetter

import pytest
from uv import find_uv_bin

from onnx_matrix.packages import pypi
from support import CASES, COMMAND, ROOT, statuses
from support.processes import endless_case

MATRIX = """
cases: pad-avgpool
runtimes: {name: ort, versions: [1.20, 1.21.0], opt: [default, disable]}
exclude: ort@1.21.0/opt=disable
"""


def call(*words, cwd, **env):
    words = list(map(str, words))
    return subprocess.run(words, cwd=cwd, env=os.environ | env, capture_output=True, text=True, check=False)


@pytest.fixture
def project(tmp_path):
    shutil.copytree(CASES / "pad-avgpool", tmp_path / "pad-avgpool")
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    (tmp_path / "noxfile.py").write_text("import onnx_matrix\n\nonnx_matrix.add_sessions()\n")
    return tmp_path


def nox(folder, *words):
    return call(sys.executable, "-P", "-m", "nox", *words, cwd=folder)


def test_each_cell_session_and_then_collect_give_the_verdicts_of_the_matrix_session(project):
    (project / "click.py").write_text("raise SystemExit('a module of the user shadows ours')")
    listed = [entry["session"] for entry in json.loads(nox(project, "-l", "--json").stdout)]
    assert listed == ["matrix"]
    cells = re.findall(r"cell\(.*?\)", nox(project, "-l").stdout)
    assert cells == ["cell(ort@1.20.1)", "cell(ort@1.21.0)", "cell(ort@1.20.1/opt=disable)"]
    assert [nox(project, "-s", cell).returncode for cell in cells] == [1, 0, 0]
    collected = nox(project, "-s", "collect", "--", "--json")
    whole = nox(project, "-s", "matrix", "--", "--json", "--fresh")
    assert (collected.returncode, whole.returncode) == (1, 1)
    verdict_of = itemgetter("case", "cell", "status", "identical", "expected", "reason", "detail")
    parts = [verdict_of(result) for result in json.loads(collected.stdout)["results"]]
    once = [verdict_of(result) for result in json.loads(whole.stdout)["results"]]
    assert parts == once and [row[2] for row in once] == ["mismatch", "pass", "pass"]


def test_the_qualify_session_decides_on_the_noxfiles_matrix(project):
    done = nox(project, "-s", "qualify", "--", "--from", "ort@1.21.0", "--to", "ort@1.20.1", "--json")
    (candidate,) = json.loads(done.stdout)["candidates"]
    assert (done.returncode, candidate["counts"]) == (1, {"regressed": 1, "identical": 1})


def test_a_mistake_in_the_matrix_leaves_nox_working_and_shows_when_a_cell_is_run(project):
    (project / "matrix.yaml").write_text(MATRIX.replace("versions", "version"))
    assert nox(project, "-l").returncode == 0
    done = nox(project, "-s", "cell")
    assert done.returncode == 1 and "matrix.yaml:3: 'version' is not a key here." in done.stderr


def test_listing_the_sessions_prints_no_librarys_debug_messages(project):
    assert "charset_normalizer" not in nox(project, "-l").stderr


def test_the_noxfile_declares_what_the_package_needs():
    block = re.search(r"# /// script\n(.*?)# ///", (ROOT / "noxfile.py").read_text(), re.DOTALL)[1]
    inline = tomllib.loads(re.sub(r"(?m)^# ?", "", block))
    package = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(inline["dependencies"]) == {*package["dependencies"], *package["optional-dependencies"]["nox"]}
    assert inline["requires-python"] == package["requires-python"]


def test_the_built_wheel_works_outside_the_checkout(project, tmp_path_factory):
    place = tmp_path_factory.mktemp("installed")
    settings = {"UV_DEFAULT_INDEX": pypi.settings().main}
    if "PIP_CERT" in os.environ:
        settings["SSL_CERT_FILE"] = os.environ["PIP_CERT"]

    def uv(*words):
        done = call(find_uv_bin(), *words, cwd=place, **settings)
        assert done.returncode == 0, done.stderr

    uv("build", "--wheel", "--python", sys.executable, "--out-dir", place, ROOT)
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", *place.glob("*.whl"))
    words = ("run", "--suite", "known-faults", "--case", "pad-avgpool", "--on", "ort@1.20.1", "--json")
    done = call(place / "venv/bin/onnx-matrix", *words, cwd=project, PYTHONPATH="")
    assert statuses(json.loads(done.stdout)) == {("pad-avgpool", "ort@1.20.1"): "mismatch"}
    (header,) = project.glob("results/*/run.json")
    assert str(place) in header.read_text() and str(CASES) not in header.read_text()


def imported(*words, cwd):
    done = call(sys.executable, "-X", "importtime", "-m", "onnx_matrix", *words, cwd=cwd)
    assert done.returncode == 0, done.stderr[-500:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("words", [["plan"], ["--help"]])
def test_plan_and_help_import_nothing_heavy(project, words):
    modules = imported(*words, cwd=project)
    assert "click" in modules and not modules & {"numpy", "onnx", "docker", "rattler"}


def test_a_terminal_gets_a_bar_and_colour_within_80_columns(project):
    endless_case(project / "endless")
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name not in ("CI", "NO_COLOR")}
    words = ["run", "endless", "pad-avgpool", "--on", "ort@1.21.0", "--timeout", "3"]
    env |= {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen([*COMMAND, *words], cwd=project, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux ends a terminal
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"\x1b[1;31mTIMEOUT" in shown and shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l") >= 0
    lines = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode()).splitlines()
    assert any(re.search(r"━ [012]/2", line) for line in lines) and max(map(len, lines)) <= 80
