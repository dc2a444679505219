import random
import re

import pytest

from onnx_matrix.cases import Case, Model
from onnx_matrix.cell import Build, Cell
from onnx_matrix.collector import CaseSpec, Plan, Result
from onnx_matrix.collector.results import assemble
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Evidence, Golden, Verdict
from onnx_matrix.matrix import Expectation
from onnx_matrix.matrix.patterns import Pattern
from onnx_matrix.reports import grid
from onnx_matrix.reports.formats import terminal
from onnx_matrix.reports.text import Screen, fold_cells, plain_message
from support.releases import ORT

FORTY = [Cell("ort", version) for version in ORT[2:]]


def run_of(names, cells, status, reason="", **settings):
    """`status` gives the status of a case's number and a cell."""
    specs = tuple(CaseSpec(Case(name, Model("", "", 0, (), ()), ()), words=(name,)) for name in names)
    results = [
        Result(
            name, cell, Outcome("ok"), Verdict(found, *(() if found == "pass" else (reason, "It differs.")))
        )
        for number, name in enumerate(names)
        for cell in cells
        if (found := status(number, cell))
    ]
    evidence = dict.fromkeys(names, Evidence(Golden("expected", "")))
    return assemble(Plan(specs, tuple(cells), **settings), results, evidence, None, None)


def widest(text):
    """Commands are left whole, so that they can be pasted."""
    return max(len(line) for line in text.splitlines() if not line.startswith("Next: "))


def test_equal_releases_share_a_column_and_a_failure_is_told_once():
    window = ("1.19.0", "1.19.2", "1.20.0", "1.20.1")
    run = run_of(["pad"], FORTY, lambda case, cell: "mismatch" if cell.version in window else "pass")
    assert terminal.of_run(run, Screen()).splitlines() == [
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
    run = run_of(["x" * 60], FORTY, lambda case, cell: ("pass", "crash")[FORTY.index(cell) % 2])
    assert widest(terminal.of_run(run, Screen())) <= 80
    *head, _, row = (line[32:] for line in grid.render(run, Screen()).partition("\n\n")[0].splitlines())
    assert ["".join(column) for column in zip(*head, strict=True)] == ORT[2:]
    assert row == ".C" * 20


def test_200_cases_fold_to_those_that_fail():
    names = [f"case-{number}" for number in range(200)]
    run = run_of(names, FORTY[:3], lambda case, cell: "error" if case == 150 else "pass")
    assert [line.split() for line in grid.render(run, Screen()).splitlines()[3:5]] == [
        ["case-150", "ERROR"],
        ["199", "other", "cases", "pass"],
    ]


def scattered(cases=200):
    draw = random.Random(0)
    windows = [sorted(draw.sample(range(40), 2)) for _ in range(cases)]
    statuses = draw.choices(["pass", "unsupported", "mismatch", "crash"], [12, 4, 3, 1], k=cases)
    places = {cell: place for place, cell in enumerate(FORTY)}
    return run_of(
        [f"a-case-with-quite-a-long-name-{number}" for number in range(cases)],
        FORTY,
        lambda case, cell: statuses[case] if places[cell] in range(*windows[case]) else "pass",
    )


def test_200_cases_on_40_releases_fit_80_columns_in_colour_too():
    run = scattered()
    plain, coloured = (terminal.of_run(run, Screen(80, colour)) for colour in (False, True))
    assert widest(plain) <= 80 and len(plain.splitlines()) < 100
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == plain.split()
    assert "more rows not shown" in plain and "other cases" in plain


def test_long_names_of_builds_and_options_fit():
    cells = [
        Cell("ort", name, "arm64", options=(("disable", "+".join(["SomeFusion"] * 9)),), build=Build(name))
        for name in ("n" * 90, "other")
    ]
    run = run_of(["a"], cells, lambda case, cell: "pass" if cell.version == "other" else "error")
    assert widest(terminal.of_run(run, Screen())) <= 80


def test_names_cannot_steer_the_terminal():
    run = run_of(["a\x1b]0;title\x07\nb"], FORTY[:1], lambda case, cell: "error")
    assert not re.search("[\x1b\x07]", terminal.of_run(run, Screen()))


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
    run = run_of(
        ["a"],
        FORTY[:2],
        lambda case, cell: status if cell == odd else "pass",
        reason,
        optional=(odd,) * optional,
        expect=(Expectation(("a",), Pattern(odd, (odd.version,)), expected),) if expected else (),
    )
    assert run.exit_code == code
    assert next(line for line in grid.render(run, Screen()).splitlines() if line[:2] == "a ").endswith(mark)


def test_a_run_that_compared_nothing_is_not_a_success():
    run = run_of(["a"], FORTY[:1], lambda case, cell: "unavailable", "no-gpu", optional=(FORTY[0],))
    assert run.exit_code == 3 and "Nothing was compared" in terminal.of_run(run, Screen())


@pytest.mark.parametrize(
    ("message", "plain"),
    [
        (
            "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running Add "
            "node. Name:'/layer.0/Add' Status Message: /onnxruntime_src/onnxruntime/core/providers/cpu/math/"
            "element_wise_ops.h:540 void onnxruntime::BroadcastIterator::Init(ptrdiff_t, ptrdiff_t) "
            "axis == 1 was false. Cannot broadcast (4 by 5)",
            "Add node '/layer.0/Add': axis == 1 was false. Cannot broadcast (4 by 5)",
        ),
        (
            "[ONNXRuntimeError] : 1 : FAIL : Load model from the model failed:/onnxruntime_src/onnxruntime/"
            "core/graph/model.cc:146 onnxruntime::Model::Model(onnx::ModelProto&&, const PathString&) "
            "Unsupported model IR version: 10",
            "Unsupported model IR version: 10",
        ),
        (
            "/src/core/tensor.h:208 const T* onnxruntime::Tensor::Data() const [with T = float] "
            "utils::IsPrimitiveDataType<T>(dtype_) was false.",
            "utils::IsPrimitiveDataType<T>(dtype_) was false.",
        ),
        (
            r"D:\a\_work\1\s\onnxruntime\core\graph\model.cc:180 onnxruntime::Model::Model Unsupported IR",
            "Unsupported IR",
        ),
        (
            "/src/a.cc:9 onnxruntime::Run(int)::<lambda(std::vector<long>&)> It went wrong",
            "It went wrong",
        ),
        ("/src/graph.cc:12 The input f(x) is missing", "The input f(x) is missing"),
        ("\x1b[1;31m2026-01-02 11:53:17.27 [E:onnxruntime:, a.cc:516 Execute] Boom\x1b[m", "Boom"),
        ("In test_data_set_1: Died of SIGSEGV.", "In test_data_set_1: Died of SIGSEGV."),
    ],
)
def test_source_paths_and_signatures_are_trimmed_from_a_runtimes_message(message, plain):
    assert plain_message(message) == plain


def test_a_range_never_spans_a_minor_release_that_was_not_run():
    cells = [Cell("ort", version) for version in ("1.16.3", "1.19.0", "1.19.2", "1.20.1", "1.32.0")]
    assert fold_cells(cells, cells) == ["ort@1.16.3", "ort@1.19.0..1.20.1", "ort@1.32.0"]
