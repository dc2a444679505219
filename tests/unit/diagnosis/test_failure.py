import pytest

from onnx_matrix.cell import Cell
from onnx_matrix.collector.results import Result
from onnx_matrix.diagnosis.failure import Failure, _signature
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Difference, Unchecked, Verdict


def test_hangs_are_alike_whatever_the_limit():
    whole, part = (Outcome("timeout", detail=f"No answer in {limit} s.") for limit in ("300", "3.25"))
    assert _signature(whole) == _signature(part) != _signature(Outcome("crash"))


@pytest.mark.parametrize(("kind", "answer"), [("values", "skipped"), ("non-finite", "good")])
def test_other_draws_clear_a_cell_only_of_what_they_would_show(kind, answer):
    wrong = Verdict("mismatch", kind, differences=(Difference(kind, "", "y"),), seeded=("y",))
    fault = Result("case", Cell("ort", "1.0"), Outcome("ok"), wrong)
    other = Result(
        "case", Cell("ort", "2.0"), Outcome("ok"), Verdict("pass", unchecked=(Unchecked("y", "random"),))
    )
    assert Failure().answer(other, [fault, other]) == answer
    assert Failure().is_clear(other, fault) == (answer == "good")


def test_an_error_is_the_same_inside_a_loop_and_outside():
    def failed(*operators):
        words = [
            f"Non-zero status code returned while running {op} node. Name:'' Status Message: "
            for op in operators
        ]
        return _signature(Outcome("error", detail=f"{''.join(words)}out of bounds"))

    assert failed("Loop", "If", "Gather") == failed("Gather") != failed("Loop", "Slice")
