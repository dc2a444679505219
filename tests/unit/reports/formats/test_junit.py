from xml.etree import ElementTree

import pytest

from onnx_matrix.reports.answers.run import document
from onnx_matrix.reports.formats import junit, markdown
from support.reported import CRASH, HOSTILE, NO_GPU, REFUSAL, RIGHT, SPELT_OUT, WRONG, hostile_run, run_of


def verdicts_in(run):
    root = ElementTree.fromstring(junit.render(document(run)))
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
    assert markdown.render(document(run)).splitlines()[0].endswith(headline)


def test_junit_keeps_hostile_names_and_logs_as_text(tmp_path):
    root = ElementTree.fromstring(junit.render(document(hostile_run(tmp_path))))
    suite = root.find("testsuite[@name='ort@1.20.1']")
    assert [test.get("name") for test in suite.iter("testcase")] == [*HOSTILE, SPELT_OUT]
    assert suite.find("testcase/system-err").text == "\n".join([*HOSTILE, SPELT_OUT])
    assert "Rerun: onnx-matrix run " in suite.find("testcase/error").text
