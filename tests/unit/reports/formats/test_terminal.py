import random
import re

from onnx_matrix.cell import Build, Cell
from onnx_matrix.reports.formats import text_grid
from onnx_matrix.reports.text import Screen
from support.releases import ORT
from support.screens import FORTY, run_of_statuses, screen_of


def widest(text):
    """Commands are left whole, so that they can be pasted."""
    return max(len(line) for line in text.splitlines() if not line.startswith("Next: "))


def test_equal_releases_share_a_column_and_a_failure_is_told_once():
    window = ("1.19.0", "1.19.2", "1.20.0", "1.20.1")
    run = run_of_statuses(["pad"], FORTY, lambda case, cell: "mismatch" if cell.version in window else "pass")
    assert screen_of(run).splitlines() == [
        "ort  1.12.1    1.19.0    1.21.0",
        "     ..1.18.1  ..1.20.1  ..1.32.0",
        "---  --------  --------  --------",
        "pad  pass      MISMATCH  pass",
        "",
        "a span holds only the releases that were run",
        "",
        "MISMATCH: pad on ort@1.19.0..1.20.1",
        "  It differs.",
        "",
        "4 findings: 36 pass, 4 mismatch.",
        "Next: onnx-matrix explain pad --on ort@1.20.1",
    ]


def test_forty_releases_that_do_not_fold_fit_80_columns_and_all_show():
    run = run_of_statuses(["x" * 60], FORTY, lambda case, cell: ("pass", "crash")[FORTY.index(cell) % 2])
    assert widest(screen_of(run)) <= 80
    *head, _, row = (line[32:] for line in text_grid.render(run, Screen()).partition("\n\n")[0].splitlines())
    assert ["".join(column) for column in zip(*head, strict=True)] == ORT[2:]
    assert row == ".C" * 20


def scattered(cases=200):
    draw = random.Random(0)
    windows = [sorted(draw.sample(range(40), 2)) for _ in range(cases)]
    statuses = draw.choices(["pass", "unsupported", "mismatch", "crash"], [12, 4, 3, 1], k=cases)
    places = {cell: place for place, cell in enumerate(FORTY)}
    return run_of_statuses(
        [f"a-case-with-quite-a-long-name-{number}" for number in range(cases)],
        FORTY,
        lambda case, cell: statuses[case] if places[cell] in range(*windows[case]) else "pass",
    )


def test_200_cases_on_40_releases_fit_80_columns_in_colour_too():
    run = scattered()
    plain, coloured = (screen_of(run, Screen(80, colour)) for colour in (False, True))
    assert widest(plain) <= 80 and len(plain.splitlines()) < 100
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == plain.split()
    assert "more rows not shown" in plain and "other cases" in plain


def test_long_names_of_builds_and_options_fit():
    cells = [
        Cell("ort", name, "arm64", options=(("disable", "+".join(["SomeFusion"] * 9)),), build=Build(name))
        for name in ("n" * 90, "other")
    ]
    run = run_of_statuses(["a"], cells, lambda case, cell: "pass" if cell.version == "other" else "error")
    assert widest(screen_of(run)) <= 80


def test_names_cannot_steer_the_terminal():
    run = run_of_statuses(["a\x1b]0;title\x07\nb"], FORTY[:1], lambda case, cell: "error")
    assert not re.search("[\x1b\x07]", screen_of(run))
