"""The exit code is the verdict's, wherever the output goes."""

import json
import os
import subprocess

import numpy as np
import pytest

from support import COMMAND, command, text_model, write_case

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="There is no /dev/full.")
ON = ("--on", "ort@1.20.1")
VERDICTS = [(("run", "right", *ON), 0), (("run", "wrong", *ON), 1), (("run", "absent", *ON), 2)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    model, x = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }"), np.float32([1, 2])
    write_case(folder / "right", model, [x], [-x])
    write_case(folder / "wrong", model, [x], [x])
    return folder


def redirected(redirection, words, folder):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *words]
    done = subprocess.run(shell, cwd=folder, capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    return done


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", ">/dev/full 2>&1"])
@pytest.mark.parametrize(("words", "code"), VERDICTS)
def test_closed_and_full_streams(folder, redirection, words, code):
    assert redirected(redirection, [*words, "--fresh"], folder).returncode == code


@pytest.mark.parametrize(("words", "code"), [*VERDICTS, (("--help",), 0), (("schema",), 0)])
def test_a_reader_that_has_left(folder, words, code):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([*COMMAND, *words], cwd=folder, stdout=pipe, stderr=pipe, check=False)
    assert done.returncode == code


def test_an_error_does_not_stray_into_json_when_standard_error_is_closed(folder):
    assert "error" in json.loads(redirected("2>&-", ["run", "absent", *ON, "--json"], folder).stdout)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (("run", "right", *ON), 0),
        (("run", "right", *ON, "--json"), 2),
        (("run", "wrong", *ON, "--json"), 1),
        (("schema",), 2),
    ],
)
def test_an_answer_that_is_lost_is_no_silent_success(folder, words, code):
    done = redirected(">/dev/full", words, folder)
    assert done.returncode == code and "Cannot write to standard output" in done.stderr


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (("run", "right", *ON), 2),
        (("run", "wrong", *ON), 1),
        (("qualify", "right", "--from", "ort@1.18.1", "--to", "ort@1.20.1"), 2),
    ],
)
def test_a_lost_report_costs_neither_a_finding_nor_another_report(folder, tmp_path, words, code):
    done = command(*words, "--json", "--junit", "/dev/full", "--markdown", tmp_path / "r.md", cwd=folder)
    assert done.returncode == code and "Cannot write /dev/full" in done.stderr
    assert ("error" in json.loads(done.stdout)) == (code == 2)
    assert (tmp_path / "r.md").read_text()
