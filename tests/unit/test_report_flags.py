import os
import threading

import pytest

from onnx_matrix.cli import execute
from onnx_matrix.cli.report_flags import write_reports
from support.reported import WRONG, run_of


@pytest.fixture
def run(tmp_path):
    return run_of(tmp_path, {"case": {"ort@1.19.2": WRONG}})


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


def test_only_a_whole_run_adds_to_the_step_summary_and_only_once(tmp_path, monkeypatch, run):
    summary = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    write_reports(run, None, None, None, part=True)
    assert not summary.exists()
    for markdown in (None, summary):
        write_reports(run, None, None, markdown)
        assert summary.read_text("utf-8").count("1 finding") == 1


def test_a_step_summary_that_cannot_be_written_costs_nothing_else(tmp_path, monkeypatch, capsys, run):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "absent" / "summary.md"))
    write_reports(run, None, tmp_path / "new" / "junit.xml", None)
    assert "<failure" in (tmp_path / "new" / "junit.xml").read_text()
    assert "Could not add to the step summary" in capsys.readouterr().err


def test_a_link_and_a_pipe_are_written_through(tmp_path, run):
    link, pipe, heard = tmp_path / "link.xml", tmp_path / "pipe", []
    link.symlink_to("target.xml")
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text("utf-8")), daemon=True)
    reader.start()
    write_reports(run, None, link, pipe)
    assert link.is_symlink() and pipe.is_fifo()
    reader.join()
    assert "1 finding" in heard[0] and "<failure" in (tmp_path / "target.xml").read_text()
