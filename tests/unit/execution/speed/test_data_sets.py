import pytest

from onnx_matrix.cases import Case, DataSet, Model
from onnx_matrix.execution.speed.data_sets import to_time
from onnx_matrix.values import Value


@pytest.mark.parametrize(
    ("lengths", "ops", "chosen"),
    [
        ([4, 4], (), [0]),
        ([4, 4], ("If",), [0, 1]),
        ([1, 9, 1], (), [1, 0]),
        ([3, 5, 1, 4, 2], (), [1, 0, 2]),
    ],
)
def test_a_few_data_sets_that_differ_in_their_work_are_chosen(lengths, ops, chosen):
    data_sets = []
    for number, length in enumerate(lengths):
        data_sets.append(DataSet(str(number), {"x": Value("tensor", "float32", (length,), f"blob{number}")}))
    assert to_time(Case("case", Model("", "", 0, (), (), ops=ops), tuple(data_sets))) == chosen
