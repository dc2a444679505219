from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from onnx_matrix import storage
from onnx_matrix.cases import suites
from onnx_matrix.reports import files, timeline
from onnx_matrix.reports.document import legible
from onnx_matrix.reports.formats import junit, markdown
from onnx_matrix.reports.outline import Outline
from support.reported import CRASH, HOSTILE, NO_GPU, REFUSAL, RIGHT, SPELT_OUT, WRONG, hostile_run, run_of

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]<>&|~#!@$:-+=.()1a \n", "```", "<b>", "&amp;", "www.", "\x00"]


def verdicts_in(run):
    root = ElementTree.fromstring(junit.render(Outline(run)))
    for suite in root:
        tags = [child.tag for test in suite.iter("testcase") for child in test]
        counts = [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")]
        assert counts == [len(suite.findall("testcase")), *map(tags.count, ("failure", "error", "skipped"))]
    return {
        test.get("name"): next((child.tag for child in test if not child.tag.startswith("system")), "passed")
        for test in root.iter("testcase")
    }


def test_junit_passes_only_what_was_checked_and_passed(tmp_path):
    cell, gpu = "ort@1.19.2", "ort@1.19.2/cuda"
    outcomes = {
        "right": RIGHT,
        "wrong": WRONG,
        "crash": CRASH,
        "refused": REFUSAL,
        "known": WRONG,
        "mended": RIGHT,
    }
    table = {name: {cell: outcome} for name, outcome in outcomes.items()} | {"optional": {gpu: NO_GPU}}
    expect = [("known", cell, "mismatch"), ("mended", cell, "mismatch")]
    assert verdicts_in(run_of(tmp_path, table, expect=expect, optional=[gpu])) == {
        "decision": "failure",
        "right": "passed",
        "wrong": "failure",
        "crash": "error",
        "refused": "skipped",
        "known": "skipped",
        "mended": "failure",
        "optional": "skipped",
    }


@pytest.mark.parametrize(
    ("outcomes", "decision", "headline"),
    [
        ([RIGHT], "passed", "All as expected"),
        ([RIGHT, WRONG], "failure", "1 finding"),
        ([RIGHT, REFUSAL], "error", "Incomplete"),
        ([NO_GPU], "error", "Nothing was compared"),
    ],
)
def test_the_decision_follows_the_exit_code(tmp_path, outcomes, decision, headline):
    run = run_of(tmp_path, {f"case{n}": {"ort@1.19.2": outcome} for n, outcome in enumerate(outcomes)})
    assert verdicts_in(run)["decision"] == decision
    assert markdown.render(Outline(run)).splitlines()[0].endswith(headline)


def test_junit_keeps_hostile_names_and_logs_as_text(tmp_path):
    root = ElementTree.fromstring(junit.render(Outline(hostile_run(tmp_path))))
    suite = root.find("testsuite[@name='ort@1.20.1']")
    assert [test.get("name") for test in suite.iter("testcase")] == [*HOSTILE, SPELT_OUT]
    assert suite.find("testcase/system-err").text == "\n".join([*HOSTILE, SPELT_OUT])
    assert "Rerun: onnx-matrix run " in suite.find("testcase/error").text


def test_markdown_keeps_hostile_names_and_logs_as_text(tmp_path):
    tokens = GITHUB.parse(markdown.render(Outline(hostile_run(tmp_path))).encode().decode())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    markup = {token.content.strip() for token in tokens if token.type == "html_block"}
    assert markup == {"<details><summary>Log</summary>", "</details>"}
    shown = "".join(child.content for child in inline)
    assert all(f": {name} on ort@1.19.2" in shown for name in (*HOSTILE, SPELT_OUT))
    assert not any("@" in child.content for child in inline if child.type == "text")
    assert "\n".join([*HOSTILE, SPELT_OUT, ""]) in [
        token.content for token in tokens if token.type == "fence"
    ]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("1) a")
@example("@\\|`")
@example("@a @b")
@example("```@")
def test_any_text_is_shown_as_written_in_a_paragraph_and_in_a_table(plain):
    wanted = " ".join(legible(plain).split())
    paragraph = GITHUB.parse(f"{markdown.text(plain)}")
    cell = GITHUB.parse(f"| {markdown.text(plain, in_table=True)} | b |\n| --- | --- |")
    assert [token.type for token in paragraph] == ["paragraph_open", "inline", "paragraph_close"] * bool(
        wanted
    )
    for tokens in filter(None, (paragraph, cell)):
        children = next(token for token in tokens if token.type == "inline").children
        assert {child.type for child in children} <= {"text", "code_inline"}
        assert "".join(child.content for child in children) == wanted
    assert cell[0].type == "table_open"


@pytest.mark.parametrize("room", [0, 30, 400, 3000])
def test_the_step_summary_takes_only_the_room_that_is_left(tmp_path, room):
    summary = tmp_path / "summary.md"
    earlier = b"x" * (markdown.STEP_SUMMARY_LIMIT - room)
    summary.write_bytes(earlier)
    files.append_step_summary(hostile_run(tmp_path), summary)
    written = summary.read_bytes()
    assert written.startswith(earlier) and len(written) <= markdown.STEP_SUMMARY_LIMIT
    added = written[len(earlier) :].decode()
    assert bool(added) == (room >= 400)
    if added:
        assert "20 findings" in added.splitlines()[2]
        assert GITHUB.render(added).endswith("<p>The rest does not fit here. The HTML report has more.</p>\n")


def test_windows_have_only_judged_releases_as_edges(tmp_path):
    outcomes = {"1.9.0": REFUSAL, "1.10.0": WRONG, "1.11.0": NO_GPU, "1.12.0": CRASH, "1.13.0": RIGHT}
    outcomes |= {"1.14.0": RIGHT, "1.15.0": REFUSAL, "1.16.0": WRONG}
    row = {f"ort@{version}": outcome for version, outcome in reversed(outcomes.items())}
    table = {"a": row, "b": row, "sound": dict.fromkeys(row, RIGHT)}
    [line] = timeline.lines(Outline(run_of(tmp_path, table)))
    assert line.cases == ["a", "b"]
    assert line.windows == [
        timeline.Window(None, "1.10.0", "1.12.0", "1.13.0"),
        timeline.Window("1.14.0", "1.16.0", "1.16.0", None),
    ]


def test_one_refusal_of_many_cases_is_one_failure(tmp_path):
    table = {f"case{n}": {"ort@1.14.1": REFUSAL, "ort@1.19.2": RIGHT if n else WRONG} for n in range(30)}
    failures, more = Outline(run_of(tmp_path, table)).failures(10)
    assert ([(f.label, f.count) for f in failures], more) == ([("mismatch", 1), ("unsupported", 30)], 0)


def test_node_tests_are_counted_by_operator(tmp_path):
    row = {"ort@1.18.1": REFUSAL, "ort@1.19.2": RIGHT}
    run = run_of(
        tmp_path, {"test_abs": row, "test_pad": row, "test_pad_expanded": row | {"ort@1.19.2": WRONG}}
    )
    assert Outline(run).by_operator() is None
    suite = tmp_path / "suites" / "onnx"
    storage.save(suite / suites.INDEX, {"test_pad": "Pad", "test_pad_expanded": "Pad"})
    specs = [replace(s, case=replace(s.case, source=str(suite / s.case.name))) for s in run.plan.subjects]
    table = Outline(replace(run, plan=replace(run.plan, subjects=tuple(specs)))).by_operator()
    # A test that the index lacks goes under its model's operators.
    assert table.rows == (("Pad", "2", "1", "1", "2", "ort@1.19.2"), ("Relu", "1", "1", "0", "1", ""))


def test_no_report_holds_the_password_of_an_index(tmp_path):
    said = "https://me:hunter2@index.invalid/simple refused"
    run = run_of(tmp_path, {"case": {"ort@1.19.2": replace(CRASH, detail=said, log=said)}})
    paths = {kind: tmp_path / kind for kind in ("html", "junit", "markdown")}
    files.write(run, **paths)
    for path in paths.values():
        assert b"index.invalid" in path.read_bytes() and b"hunter2" not in path.read_bytes()
