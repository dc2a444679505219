import pytest

from onnx_matrix.matrix import Expectation
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.printable import COLOUR
from onnx_matrix.reports.formats import text_grid
from onnx_matrix.reports.text import Screen
from support.reported import RIGHT, WRONG, run_of
from support.screens import FORTY, run_of_statuses


def test_names_that_would_read_alike_when_shortened_are_shown_whole(tmp_path):
    sound, wrong = (f"a_long_name_of_a_model_{middle}_that_ends_as_the_other_does" for middle in "AB")
    run = run_of(tmp_path, {sound: {"ort@1.20.1": RIGHT}, wrong: {"ort@1.20.1": WRONG}})
    rows = [line.split() for line in text_grid.render(run, Screen()).splitlines()]
    assert [sound, "pass"] in rows and [wrong, "MISMATCH"] in rows


def test_columns_line_up_whatever_the_colours_and_the_width_of_the_letters(tmp_path):
    run = run_of(tmp_path, {"文字認識": {"ort@1.20.1": WRONG}, "ocr": {"ort@1.20.1": RIGHT}})
    plain = text_grid.render(run, Screen())
    assert {"文字認識  MISMATCH", "ocr       pass"} <= set(plain.splitlines())
    assert COLOUR.sub("", text_grid.render(run, Screen(colour=True))) == plain


def test_200_cases_fold_to_those_that_fail():
    names = [f"case-{number}" for number in range(200)]
    run = run_of_statuses(names, FORTY[:3], lambda case, cell: "error" if case == 150 else "pass")
    assert [line.split() for line in text_grid.render(run, Screen()).splitlines()[3:5]] == [
        ["case-150", "ERROR"],
        ["199", "other", "cases", "pass"],
    ]


@pytest.mark.parametrize(
    ("status", "reason", "expected", "optional", "code", "mark"),
    [
        ("pass", "", None, False, 0, "pass"),
        ("timeout", "timeout", None, True, 1, "TIMEOUT"),
        ("crash", "signal", "crash", False, 0, "crash*"),
        ("pass", "", "crash", False, 1, "PASS!"),
        ("error", "", "crash", False, 1, "ERROR!"),
        ("unsupported", "", None, True, 3, "unsupp."),
        ("inconclusive", "", None, False, 3, "inconcl."),
        ("unavailable", "no-gpu", None, False, 3, "not run"),
        ("unavailable", "no-gpu", "crash", True, 0, "not run"),
        ("unavailable", "install-failed", None, True, 3, "not run"),
        ("unavailable", "not-run", "unavailable", True, 3, "not run"),
    ],
)
def test_exit_code_and_mark_of_a_result_beside_a_pass(status, reason, expected, optional, code, mark):
    odd = FORTY[1]
    run = run_of_statuses(
        ["a"],
        FORTY[:2],
        lambda case, cell: status if cell == odd else "pass",
        reason,
        optional=(odd,) if optional else (),
        expect=(Expectation(("a",), Pattern(odd, (odd.version,)), expected),) if expected else (),
    )
    assert run.exit_code == code
    assert next(line for line in text_grid.render(run, Screen()).splitlines() if line[:2] == "a ").endswith(
        mark
    )
