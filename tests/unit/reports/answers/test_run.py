from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.cases import suites
from onnx_matrix.reports.answers.run import by_operator, document
from onnx_matrix.reports.result_view import ResultView
from support.reported import REFUSAL, RIGHT, WRONG, run_of
from support.screens import FORTY, run_of_statuses, screen_of


def test_one_refusal_of_many_cases_is_one_failure(tmp_path):
    table = {f"case{n}": {"ort@1.14.1": REFUSAL, "ort@1.19.2": RIGHT if n else WRONG} for n in range(30)}
    (block,) = document(run_of(tmp_path, table)).sections[-1].blocks
    assert [(f.label, f.count) for f in block.most_urgent(10)] == [("mismatch", 1), ("unsupported", 30)]
    assert block.total == 2


def test_node_tests_are_counted_by_operator(tmp_path):
    row = {"ort@1.18.1": REFUSAL, "ort@1.19.2": RIGHT}
    run = run_of(
        tmp_path, {"test_abs": row, "test_pad": row, "test_pad_expanded": row | {"ort@1.19.2": WRONG}}
    )
    assert by_operator(ResultView(run)) is None
    suite = tmp_path / "suites" / "onnx"
    storage.save(suite / suites.INDEX, {"test_pad": "Pad", "test_pad_expanded": "Pad"})
    specs = [replace(s, case=replace(s.case, source=str(suite / s.case.name))) for s in run.plan.subjects]
    table = by_operator(ResultView(replace(run, plan=replace(run.plan, subjects=tuple(specs)))))
    # A test that the index lacks goes under its model's operators.
    assert table.rows == (("Pad", "2", "1", "1", "2", "ort@1.19.2"), ("Relu", "1", "1", "0", "1", ""))


def test_a_run_that_compared_nothing_is_not_a_success():
    run = run_of_statuses(["a"], FORTY[:1], lambda case, cell: "unavailable", "no-gpu", optional=(FORTY[0],))
    assert run.exit_code == 3 and "Nothing was compared" in screen_of(run)
