import pytest

from onnx_matrix.cases import Case, DataSet, Model
from onnx_matrix.execution.speed.data_sets import to_time
from onnx_matrix.values import Value


@pytest.mark.parametrize(
    ("lengths", "ops", "chosen"),
    [
        ([40, 40], (), [0]),
        ([40, 40], ("If",), [0, 1]),
        ([40, 40], ("NonMaxSuppression",), [0, 1]),
        ([4, 4], ("Expand",), [0, 1]),
        ([10, 90, 10], (), [1, 0]),
        ([30, 50, 10, 40, 20], (), [1, 2, 3, 0, 4]),
        (range(47, 0, -1), (), [0, 46, *range(2, 46, 2)]),
    ],
)
def test_data_sets_that_differ_in_their_work_are_chosen(lengths, ops, chosen):
    data_sets = []
    for number, length in enumerate(lengths):
        data_sets.append(DataSet(str(number), {"x": Value("tensor", "float32", (length,), f"blob{number}")}))
    assert to_time(Case("case", Model("", "", 0, (), (), ops=ops), tuple(data_sets))) == chosen
