from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from onnx_matrix.reports import files
from onnx_matrix.reports.answers.run import document
from onnx_matrix.reports.formats import markdown
from support.reported import (
    CRASH,
    hostile_run,
    run_of,
    write_files,
)

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize("room", [0, 30, 400, 3000])
def test_the_step_summary_takes_only_the_room_that_is_left(tmp_path, room):
    summary = tmp_path / "summary.md"
    earlier = b"x" * (markdown.STEP_SUMMARY_LIMIT - room)
    summary.write_bytes(earlier)
    files.append_step_summary(document(hostile_run(tmp_path)), summary)
    written = summary.read_bytes()
    assert written.startswith(earlier) and len(written) <= markdown.STEP_SUMMARY_LIMIT
    added = written[len(earlier) :].decode()
    assert bool(added) == (room >= 400)
    if added:
        assert "20 findings" in added.splitlines()[2]
        assert GITHUB.render(added).endswith("<p>The rest does not fit here. The HTML report has more.</p>\n")


def test_no_report_holds_the_password_of_an_index(tmp_path):
    said = "https://me:hunter2@index.invalid/simple refused"
    run = run_of(tmp_path, {"case": {"ort@1.19.2": replace(CRASH, detail=said, log=said)}})
    paths = {kind: tmp_path / kind for kind in ("html", "junit", "markdown")}
    write_files(document(run), **paths)
    for path in paths.values():
        assert b"index.invalid" in path.read_bytes() and b"hunter2" not in path.read_bytes()
