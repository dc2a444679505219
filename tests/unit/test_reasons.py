import re

import msgspec
import pytest

from onnx_matrix import reasons, storage
from onnx_matrix.execution import Outcome
from onnx_matrix.reasons import Reason
from support import ROOT

PAGE = (ROOT / "docs/reasons.md").read_text()
ROWS = re.findall(r"^\| `([a-z-]+)` \| .+\. \|(.*)\|$", PAGE, re.MULTILINE)
MARKS = {
    "optional": reasons.ABSENT_HARDWARE,
    "next platform": reasons.ANOTHER_MAY_SERVE,
    "cached": reasons.MAY_BE_CACHED,
    "message": reasons.SELF_EXPLAINING,
    "explain": reasons.DOUBTFUL_DIFFERENCE,
}


def test_the_page_lists_each_reason_once():
    assert [code for code, _ in ROWS] == list(Reason)


@pytest.mark.parametrize("mark", MARKS)
def test_the_page_marks_what_each_reason_implies(mark):
    assert {code for code, marks in ROWS if mark in marks} == MARKS[mark]


def test_a_reason_is_stored_and_printed_as_its_plain_code():
    assert msgspec.json.encode(Reason.NO_GPU) == b'"no-gpu"'
    assert f"{Reason.NO_GPU} {Reason.NO_GPU!r}" == "no-gpu 'no-gpu'"
    assert "no-gpu" in reasons.ABSENT_HARDWARE


def test_an_outcome_with_an_unknown_reason_still_opens():
    stored = storage.encode(Outcome("unavailable", reason="no-browser"))
    assert storage.decode(stored, Outcome, "outcomes.jsonl").reason == "no-browser"
