import ast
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
SOURCE = ROOT / "runner/onnx_matrix"
# These are also a golden's origin, and an option of pip and an error's code.
AMBIGUOUS = {"bad-inputs", "no-index"}


def strings_in(node):
    """Yield the strings that an expression is, chooses between or lists."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node
    elif isinstance(node, ast.IfExp):
        yield from strings_in(node.body)
        yield from strings_in(node.orelse)
    elif isinstance(node, ast.Tuple | ast.List | ast.Set):
        for element in node.elts:
            yield from strings_in(element)


def used_as_reasons(node):
    """Yield the expressions that a node passes as a reason, or compares with one."""
    if isinstance(node, ast.keyword) and node.arg == "reason":
        yield node.value
    elif isinstance(node, ast.Compare) and ast.unparse(node.left).endswith("reason"):
        yield from node.comparators
    elif isinstance(node, ast.Call):
        position = {"Unavailable": 0, "Difference": 0, "Verdict": 1, "Gap": 1}.get(ast.unparse(node.func))
        if position is not None:
            yield from node.args[position : position + 1]


def bare_reasons(source):
    """Return the line and text of each string that is a reason code, or is used as one."""
    # A code of one word, such as `shape`, is also an ordinary string, and counts only by its use.
    unmistakable = {code for code in Reason if "-" in code} - AMBIGUOUS
    strings = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in unmistakable:
            strings.append(node)
        for expression in used_as_reasons(node):
            strings += strings_in(expression)
    return sorted({(string.lineno, string.value) for string in strings if string.value})


@pytest.mark.parametrize(
    "line",
    [
        'absent = ("no-gpu",)',
        'Unavailable("new-code", detail)',
        'verdict.reason in ("varies",)',
        'f(reason="signal")',
    ],
)
def test_a_bare_reason_is_noticed(line):
    assert bare_reasons(line)


def test_no_reason_is_a_bare_string_in_the_host():
    bare = []
    for file in sorted(SOURCE.rglob("*.py")):
        name = file.relative_to(SOURCE)
        # The worker cannot import the enum; mypy holds it to the codes of its protocol.
        if name.parts[0] not in ("reasons.py", "worker"):
            bare += [f"{name}:{line}: {code}" for line, code in bare_reasons(file.read_text("utf-8"))]
    assert bare == []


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
