import os
import sys
import threading

import pytest

from onnx_matrix.cli import execute
from onnx_matrix.cli.report_flags import ReportPaths, write_reports
from onnx_matrix.reports.answers.run import document
from support.reported import WRONG, run_of


@pytest.fixture
def answer(tmp_path):
    return document(run_of(tmp_path, {"case": {"ort@1.19.2": WRONG}}))


@pytest.mark.parametrize("verb", ["run", "collect", "bisect", "explain", "qualify"])
@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--html", "model.onnx"], "no name for a report"),
        (["--junit", "--fresh"], "no name for a report"),
        (["--markdown", ""], "no name for a report"),
        (["--html", "."], "is a folder"),
        (["--html", "new/"], "is a folder"),
        (["--junit", "model.onnx/junit.xml"], "Cannot write"),
        (["--html", "x" * 300], "Cannot write"),
        (["--html", "new/report", "--junit", "./new/report"], "both name"),
    ],
)
def test_a_bad_path_is_refused_before_anything_runs(tmp_path, monkeypatch, capsys, verb, flags, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_text("the model")
    assert execute([verb, *flags]) == 2
    assert complaint in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.onnx": "the model"}


def test_only_a_whole_run_adds_to_the_step_summary_and_only_once(tmp_path, monkeypatch, answer):
    summary = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    write_reports(answer, ReportPaths(), 1, is_part=True)
    assert not summary.exists()
    for markdown in (None, summary):
        write_reports(answer, ReportPaths(markdown=markdown), 1)
        assert summary.read_text("utf-8").count("1 finding") == 1


def test_a_step_summary_that_cannot_be_written_costs_nothing_else(tmp_path, monkeypatch, capsys, answer):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "absent" / "summary.md"))
    write_reports(answer, ReportPaths(junit=tmp_path / "new" / "junit.xml"), 1)
    assert "<failure" in (tmp_path / "new" / "junit.xml").read_text()
    assert "Could not add to the step summary" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe of POSIX's")
def test_a_link_and_a_pipe_are_written_through(tmp_path, answer):
    link, pipe, heard = tmp_path / "link.xml", tmp_path / "pipe", []
    link.symlink_to("target.xml")
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text("utf-8")), daemon=True)
    reader.start()
    write_reports(answer, ReportPaths(junit=link, markdown=pipe), 1)
    assert link.is_symlink() and pipe.is_fifo()
    reader.join()
    assert "1 finding" in heard[0] and "<failure" in (tmp_path / "target.xml").read_text()
